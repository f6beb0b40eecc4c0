#include "framework/io/checkpoint/files.h"

#include <charconv>

#include "absl/strings/str_format.h"

namespace lode::internal {

namespace fs = std::filesystem;

fs::path ManifestPath(const fs::path& prefix) {
  return prefix.extension() == kCheckpointSuffix ? prefix
                                                 : fs::path(prefix.string() + kCheckpointSuffix);
}

fs::path GenerationPath(const fs::path& prefix, uint64_t generation, std::string_view tail) {
  return absl::StrFormat("%s-%016x-", ManifestPath(prefix).string(), generation).append(tail);
}

void RemoveGenerations(const fs::path& prefix, const std::function<bool(uint64_t)>& doomed) {
  const fs::path manifest = ManifestPath(prefix);
  const size_t digits_at = manifest.filename().string().size() + 1;
  std::error_code error;
  for (fs::directory_iterator entry(fs::absolute(manifest, error).parent_path(), error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.size() <= digits_at) continue;
    uint64_t generation = 0;
    std::from_chars(&name[digits_at], name.data() + name.size(), generation, /*base=*/16);
    if (name.starts_with(GenerationPath(prefix, generation, "").filename().string()) &&
        doomed(generation)) {
      std::error_code ignored;
      fs::remove(entry->path(), ignored);
    }
  }
}

}  // namespace lode::internal
