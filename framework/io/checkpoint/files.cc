#include "framework/io/checkpoint/files.h"

#include <charconv>
#include <optional>

#include "absl/strings/str_format.h"
#include "framework/io/folder.h"

namespace lode::internal {

namespace fs = std::filesystem;

namespace {

// None unless `name` is that of a data file of `prefix`.
std::optional<uint64_t> GenerationOf(const fs::path& prefix, const std::string& name) {
  const size_t digits_at = ManifestPath(prefix).filename().string().size() + 1;
  if (name.size() <= digits_at) return std::nullopt;
  uint64_t generation = 0;
  std::from_chars(&name[digits_at], name.data() + name.size(), generation, /*base=*/16);
  if (!name.starts_with(GenerationPath(prefix, generation, "").filename().string())) {
    return std::nullopt;
  }
  return generation;
}

}  // namespace

fs::path ManifestPath(const fs::path& prefix) {
  return prefix.extension() == kCheckpointSuffix ? prefix
                                                 : fs::path(prefix.string() + kCheckpointSuffix);
}

fs::path GenerationPath(const fs::path& prefix, uint64_t generation, std::string_view tail) {
  return absl::StrFormat("%s-%016x-", ManifestPath(prefix).string(), generation).append(tail);
}

std::vector<fs::path> CheckpointFiles(const fs::path& prefix) {
  std::vector<fs::path> files = {ManifestPath(prefix)};
  for (const fs::path& file : EntriesOf(prefix.parent_path())) {
    if (GenerationOf(prefix, file.filename())) files.push_back(file);
  }
  return files;
}

bool IsCheckpointFile(const fs::path& prefix, const std::string& name) {
  return name == ManifestPath(prefix).filename() || GenerationOf(prefix, name);
}

void RemoveGenerations(const fs::path& prefix, const std::function<bool(uint64_t)>& doomed) {
  for (const fs::path& file : EntriesOf(prefix.parent_path())) {
    const std::optional<uint64_t> generation = GenerationOf(prefix, file.filename());
    if (std::error_code ignored; generation && doomed(*generation)) fs::remove(file, ignored);
  }
}

}  // namespace lode::internal
