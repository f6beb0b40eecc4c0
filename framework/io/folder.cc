#include "framework/io/folder.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace lode {
namespace {

OpenFile OpenFolder(const std::filesystem::path& folder) {
  return OpenFile(std::fopen((folder / ".").c_str(), "re"));
}

}  // namespace

std::vector<std::filesystem::path> EntriesOf(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder / ".", error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(folder / entry->path().filename());
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

bool IsWithin(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

void SyncFolder(const std::filesystem::path& folder) {
  if (const OpenFile opened = OpenFolder(folder)) fsync(fileno(opened.get()));
}

OpenFile LockFolder(const std::filesystem::path& folder) {
  OpenFile opened = OpenFolder(folder);
  while (opened != nullptr && flock(fileno(opened.get()), LOCK_EX) != 0 && errno == EINTR) {
  }
  return opened;
}

void RemoveLeftovers(const std::filesystem::path& folder) {
  for (const std::filesystem::path& path : EntriesOf(folder)) {
    std::error_code ignored;
    if (!OutputFile::IsTemporary(path) || !std::filesystem::is_regular_file(path, ignored)) {
      continue;
    }
    // A writer that still lives holds a lock on its file.
    const OpenFile file(std::fopen(path.c_str(), "re"));
    if (file != nullptr && flock(fileno(file.get()), LOCK_SH | LOCK_NB) == 0) {
      std::filesystem::remove(path, ignored);
    }
  }
}

}  // namespace lode
