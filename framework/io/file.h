// Reading and writing files, with errors as statuses.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lode {
namespace internal {
struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
}  // namespace internal

// Knows how much is left, so that a size in a file is checked before anything is allocated for it.
// Errors do not name the file: the caller adds that.
class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(const std::filesystem::path& path);

  uint64_t size() const { return size_; }
  uint64_t remaining() const { return remaining_; }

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

  std::unique_ptr<std::FILE, internal::FileCloser> file_;
  uint64_t size_;
  uint64_t remaining_;
};

// Zero if there is no such file, which opening it will say.
uint64_t SizeOfFile(const std::filesystem::path& path);

// Fails unless a suffix would make it the name of a file.
absl::Status CheckPrefix(const std::filesystem::path& prefix);

// Written under a temporary name, so that `path` never holds a part of it.
class OutputFile {
 public:
  // Makes missing folders. Close reports any failure. The temporary name is made up if empty.
  explicit OutputFile(std::filesystem::path path, const std::filesystem::path& temporary = {});
  ~OutputFile();  // Removes what was not committed.
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void Write(const void* bytes, size_t size);
  void Write(std::string_view bytes) { Write(bytes.data(), bytes.size()); }
  template <class T>
  void WriteNumber(T number) {
    Write(&number, sizeof number);
  }

  // Waits until the bytes are on the disk.
  void Sync();
  absl::Status Close();
  // Closes it, and puts it in the place of `path`.
  absl::Status Commit();

 private:
  void Check(bool succeeded);

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  std::unique_ptr<std::FILE, internal::FileCloser> file_;
  std::error_code error_;
};

}  // namespace lode
