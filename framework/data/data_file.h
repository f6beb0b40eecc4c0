// The bytes of a file, a pipe or a command's output, unpacked if they are gzipped.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "framework/io/file.h"

struct z_stream_s;

namespace lode::data {

inline constexpr std::string_view kGzipMagic = "\x1f\x8b";

class DataFile {
 public:
  // "-" is standard input. With `filter`, the bytes are what that shell command prints when it is
  // given the file.
  static absl::StatusOr<std::shared_ptr<DataFile>> Open(const std::string& path,
                                                        const std::string& filter = "");
  DataFile();
  ~DataFile();
  DataFile(const DataFile&) = delete;
  DataFile& operator=(const DataFile&) = delete;

  int descriptor() const { return descriptor_; }
  // Whether its bytes can be had only once, and in order.
  bool is_stream() const { return is_stream_; }
  uint64_t size() const { return size_; }  // Unless it is a stream.

  // The first bytes, as they are stored. They remain to be read.
  const std::string& head() const { return head_; }
  // Adds to them, before any Read. False at the end, or if a pipe stays silent for that long.
  absl::StatusOr<bool> Peek(int milliseconds);

  // Gives 0 at the end, and otherwise what has arrived. Fails as Cancelled once `stop` is set.
  absl::StatusOr<size_t> Read(char* to, size_t size, const std::atomic<bool>& stop);
  // Of a plain file.
  absl::Status ReadAt(uint64_t offset, char* to, size_t size) const;

  // Copies a stream to a temporary file as it is read, so that Rewind works.
  absl::Status KeepCopy();
  absl::Status Rewind();

 private:
  absl::Status StartFilter(const std::string& command);
  absl::Status FinishFilter();
  absl::StatusOr<size_t> ReadSource(char* to, size_t size, uint64_t offset);
  absl::StatusOr<size_t> ReadStored(char* to, size_t size, const std::atomic<bool>& stop);
  absl::StatusOr<size_t> Inflate(char* to, size_t size, const std::atomic<bool>& stop);

  int descriptor_ = -1;
  bool is_stream_ = false;
  bool ended_ = false;  // Of a stream.
  pid_t filter_ = 0;
  uint64_t start_ = 0;  // Standard input may stand in the middle of a file.
  uint64_t size_ = 0;
  uint64_t position_ = 0;
  std::string head_;
  OpenFile copy_;  // Of what follows the head.
  uint64_t copied_ = 0;
  std::unique_ptr<z_stream_s> gzip_;
  std::string packed_;
  bool in_member_ = false;
};

}  // namespace lode::data
