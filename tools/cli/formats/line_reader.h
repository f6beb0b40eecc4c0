// Reads a file or a pipe line by line, in as much memory as its longest line takes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "framework/data/data_file.h"
#include "tools/cli/formats/request_size.h"

namespace lode::cli {

class LineReader {
 public:
  LineReader() = default;
  ~LineReader();
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;

  // "-" is standard input. Fails on a file that is plainly of another kind.
  // `pipe` is that file, if the caller has peeked at it.
  absl::Status Open(const std::string& path, int64_t max_line = kMaxRequestSize,
                    const data::DataFile* pipe = nullptr);

  // The next line that is not blank, without a byte-order mark, valid until the next call and
  // followed in memory by a newline; none at the end. Calls `before_waiting` whenever the writer of
  // a pipe has yet to send more. A line that is too long gives ResourceExhausted as soon as that
  // shows, and the next call skips it.
  absl::StatusOr<std::optional<std::string_view>> Next(absl::FunctionRef<void()> before_waiting);

  // False if the writer of a pipe sends nothing more, and keeps it open, for that long.
  bool GoesOnWithin(int milliseconds, absl::FunctionRef<void()> before_waiting);

  // Of the last line, from 1.
  int64_t line_number() const { return line_number_; }
  // Where in the input the last line begins.
  uint64_t OffsetOf(std::string_view line) const {
    return passed_ + (line.data() - buffer_.data());
  }

 private:
  absl::Status Fill(absl::FunctionRef<void()> before_waiting);
  absl::Status CheckIsNoArchive() const;
  absl::Status TooLong();
  absl::Status CannotRead() const;

  std::string path_;
  size_t max_line_ = 0;
  int descriptor_ = -1;
  bool ended_ = false;
  bool skipping_ = false;  // The rest of a line that was too long.
  uint64_t passed_ = 0;    // The bytes before the buffer.
  std::string buffer_;
  size_t line_begin_ = 0;
  size_t searched_ = 0;  // The line does not end before this.
  int64_t line_number_ = 0;
};

}  // namespace lode::cli
