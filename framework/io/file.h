// Reading and writing files, with errors as statuses.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace lode {
namespace internal {
struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
}  // namespace internal

using OpenFile = std::unique_ptr<std::FILE, internal::FileCloser>;

// Knows how much is left, so that a size in a file is checked before anything is allocated for it.
// Errors do not name the file: the caller adds that.
class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(const std::filesystem::path& path);
  // Reads `bytes`, which must outlive it.
  static absl::StatusOr<InputFile> FromMemory(std::string_view bytes);

  uint64_t size() const { return size_; }
  uint64_t remaining() const { return remaining_; }
  int descriptor() const { return fileno(file_.get()); }

  // Fails with DataLoss unless `bytes` more are there.
  absl::Status Expect(uint64_t bytes) const;
  absl::Status Seek(uint64_t offset);
  absl::Status Read(void* to, uint64_t bytes);
  absl::StatusOr<std::string> ReadString(uint64_t bytes);
  template <class T>
  absl::StatusOr<T> ReadNumber() {
    T number;
    if (absl::Status read = Read(&number, sizeof number); !read.ok()) return read;
    return number;
  }

 private:
  InputFile(std::FILE* file, uint64_t size) : file_(file), size_(size), remaining_(size) {}

  OpenFile file_;
  uint64_t size_;
  uint64_t remaining_;
};

// Zero if there is no such file, which opening it will say.
uint64_t SizeOfFile(const std::filesystem::path& path);

// $TMPDIR, if that is set.
std::filesystem::path TemporaryFolder(const char* otherwise = "/tmp");
// For reading and writing. It vanishes when it is closed. Null, with errno set, on failure.
OpenFile CreateUnnamedFile(const std::filesystem::path& folder);

// Fails unless a suffix would make it the name of a file.
absl::Status CheckPrefix(const std::filesystem::path& prefix);

// Whether it is a name for a descriptor that the process has open, such as /dev/stdout.
bool IsDescriptor(const std::filesystem::path& path);
// Whether it is that, a pipe or a device.
bool IsStream(const std::filesystem::path& path);

// Written under a temporary name, so that `path` never holds a part of it. A stream is written to
// directly, as it cannot be replaced.
class OutputFile {
 public:
  // Makes missing folders. Flush and Commit report any failure. The file gets the permissions of
  // the one at `path`, less any that one of `predecessors` withholds.
  explicit OutputFile(std::filesystem::path path,
                      std::vector<std::filesystem::path> predecessors = {});
  ~OutputFile();  // Removes what was not committed.
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  static bool IsTemporary(const std::filesystem::path& path);

  void Write(const void* bytes, size_t size);
  void Write(std::string_view bytes) { Write(bytes.data(), bytes.size()); }
  template <class T>
  void WriteNumber(T number) {
    Write(&number, sizeof number);
  }

  absl::Status Flush();
  // Waits until the bytes are on the disk. Commit then does the same for the file's name.
  absl::Status Sync();
  // Puts it in the place of `path`.
  absl::Status Commit();

 private:
  void CreateTemporary(const std::vector<std::filesystem::path>& predecessors);
  void Check(bool succeeded);
  absl::Status Outcome() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  std::vector<std::filesystem::path> changed_folders_;
  bool synced_ = false;
  OpenFile file_;
  std::error_code error_;
};

}  // namespace lode
