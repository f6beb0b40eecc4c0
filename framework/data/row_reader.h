// Cuts a data file into its rows, in as much memory as the longest takes.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "framework/data/data_file.h"
#include "framework/data/layout.h"

namespace lode::data {

// Whether the first lines of a file are enough to tell its layout.
bool ShowsLayout(std::string_view head, const RowSpec& spec);

// It passes over titles, headers and empty rows.
class RowReader {
 public:
  RowReader(std::shared_ptr<DataFile> file, const RowSpec& spec, const std::atomic<bool>& stop)
      : file_(std::move(file)), spec_(spec), stop_(stop), finder_(spec), splitter_(spec) {}

  // Moves to the next row. False at the end.
  absl::StatusOr<bool> Next();

  // These describe that row, until the next call.
  std::string_view text() const { return text_; }
  int64_t line() const { return first_line_; }
  uint64_t offset() const { return passed_ + (text_.data() - buffer_.data()); }
  const std::shared_ptr<Layout>& layout() const { return layout_; }

 private:
  // Extends the row by a line.
  absl::StatusOr<bool> AddLine();
  absl::Status Fill();
  absl::Status FinishQuotedCell();
  bool IsEmptyOrHeader() const;
  void WarnIfEmptyRowIsExample() const;
  void AllowTrailingSeparators();

  std::shared_ptr<DataFile> file_;
  const RowSpec& spec_;
  const std::atomic<bool>& stop_;
  LayoutFinder finder_;
  CellSplitter splitter_;
  std::shared_ptr<Layout> layout_;
  bool has_row_ = false;

  std::string buffer_;
  uint64_t passed_ = 0;  // The bytes before the buffer.
  size_t begin_ = 0;     // Of the row.
  size_t next_ = 0;      // Of the next line.
  size_t filled_ = 0;
  bool ended_ = false;
  char line_end_ = '\n';
  int64_t lines_ = 0;
  int64_t first_line_ = 0;
  std::string_view text_;
};

}  // namespace lode::data
