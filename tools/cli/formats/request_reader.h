// Cuts a file or a pipe into the JSON texts of its requests.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/cli/formats/line_reader.h"

namespace lode::cli {

// A request may fill a line, share one, or span many, and requests may stand in a list. The reader
// only counts braces and leaves the rest to the parser, so a mistake costs one request alone.
class RequestReader {
 public:
  struct Request {
    // Valid until the next call. It is an error if the request is too long or its list has no end.
    absl::StatusOr<std::string_view> text;
    int64_t line = 0;           // On which it begins, from 1.
    int64_t index_on_line = 0;  // From 0.
    uint64_t begin = 0;         // Where it lies in the input.
    uint64_t end = 0;
  };

  // As LineReader's.
  absl::Status Open(const std::string& path, int64_t max_size = kMaxRequestSize,
                    const data::DataFile* pipe = nullptr);

  // None at the end. Calls `before_waiting` whenever the writer of a pipe has yet to send more.
  absl::StatusOr<std::optional<Request>> Next(absl::FunctionRef<void()> before_waiting);

 private:
  // Gives false at the end. If the line is too long, it sets `too_long` and counts as empty.
  absl::StatusOr<bool> NextLine(absl::FunctionRef<void()> before_waiting, absl::Status& too_long);
  // Moves past the brackets of lists and the commas between requests.
  void SkipSeparators();
  std::string_view Take(size_t size);
  std::string_view TakeOtherValue();
  std::string_view TakeUpToClosingBrace(int64_t& depth);
  absl::Status ReadFurtherLines(Request& request, int64_t depth,
                                absl::FunctionRef<void()> before_waiting);

  LineReader lines_;
  size_t max_size_ = 0;
  std::string_view rest_;  // Of the current line.
  size_t indent_ = 0;      // Of the current line.
  int64_t begun_on_line_ = 0;
  int64_t list_line_ = 0;  // Where the open list began, or 0.
  std::string joined_;     // A request of several lines.
};

// Such as "line 3", or for a later request on the same line "line 3, request 2".
std::string PositionText(int64_t line, int64_t index_on_line);

}  // namespace lode::cli
