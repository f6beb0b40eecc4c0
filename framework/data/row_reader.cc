#include "framework/data/row_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "framework/base/status.h"
#include "framework/io/content.h"

namespace lode::data {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr size_t kReadSize = 1 << 18;
constexpr int64_t kMostLinesInRow = 1000;

std::string_view Bare(std::string_view line) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

absl::Status CheckIsText(std::string_view head) {
  LODE_REQUIRE(!head.starts_with("\xff\xfe") && !head.starts_with("\xfe\xff"),
               "it is UTF-16; save it as UTF-8");
  LODE_REQUIRE(!head.starts_with("PAR1\x15"),
               "it is Parquet; in Python, read it with pyarrow and feed the columns");
  LODE_REQUIRE(!head.starts_with(kZipMagic),
               "it is a zip archive or a workbook; unpack it, or save it as CSV");
  LODE_REQUIRE(head.find('\0') == head.npos, "it has a NUL byte, so it is neither text nor gzip; ",
               "unpack it into a pipe, or save it as CSV in UTF-8");
  return absl::OkStatus();
}

}  // namespace

bool ShowsLayout(std::string_view head, const RowSpec& spec) {
  LayoutFinder finder(spec);
  for (size_t end = 0; (end = head.find_first_of("\r\n")) != head.npos;
       head.remove_prefix(end + 1)) {
    const std::string_view line = Bare(head.substr(0, end));
    if (Trimmed(line).empty()) continue;
    const absl::StatusOr<std::optional<Layout>> layout = finder.Offer(line, 1);
    if (!layout.ok() || *layout) return layout.ok();
  }
  return false;
}

absl::Status RowReader::Fill() {
  std::memmove(buffer_.data(), buffer_.data() + begin_, filled_ - begin_);
  passed_ += begin_;
  next_ -= begin_;
  filled_ -= std::exchange(begin_, 0);
  buffer_.resize(std::max(buffer_.size(), filled_ + kReadSize));
  LODE_ASSIGN_OR_RETURN(const size_t count, file_->Read(&buffer_[filled_], kReadSize, stop_));
  ended_ = count == 0;
  const std::string_view chunk(&buffer_[filled_], count);
  if (passed_ + filled_ == 0) LODE_RETURN_IF_ERROR(CheckIsText(chunk));
  filled_ += count;
  // Spreadsheets can still end lines as old Macs did.
  if (lines_ == 0 && chunk.find('\n') == chunk.npos && count > 0 && chunk.find('\r') < count - 1)
    line_end_ = '\r';
  return absl::OkStatus();
}

absl::StatusOr<bool> RowReader::AddLine() {
  size_t searched = 0;
  while (true) {
    const std::string_view rest(buffer_.data() + next_, filled_ - next_);
    const size_t end = rest.find(line_end_, searched);
    const size_t size = next_ - begin_ + std::min(end, rest.size());
    LODE_REQUIRE(std::cmp_less_equal(size, spec_.options.max_row_size), "line ", first_line_,
                 " has more than ", spec_.options.max_row_size, " bytes",
                 spec_.options.are_flags ? "; raise --max-request-size" : "");
    if (end != rest.npos || ended_) {
      if (rest.empty()) return false;
      text_ = Bare({buffer_.data() + begin_, size});
      next_ = std::min(begin_ + size + 1, filled_);
      ++lines_;
      return true;
    }
    searched = rest.size();
    LODE_RETURN_IF_ERROR(Fill());
  }
}

absl::Status RowReader::FinishQuotedCell() {
  const char separator = layout_->separator;
  if (layout_->kind != Layout::Kind::kDelimited || !splitter_.EndsInQuotes(text_, separator))
    return absl::OkStatus();
  const auto looks_whole = [&](std::string_view line) {
    return std::ranges::count(line, separator) + 1 == std::ssize(layout_->fields);
  };
  const std::string remedy =
      Cat("if the file's quotes are plain text, give ", spec_.Spelled("quoting"), " none");
  bool all_look_whole = looks_whole(text_);
  for (bool is_open = true; is_open;) {
    const size_t counted = text_.size();
    LODE_ASSIGN_OR_RETURN(const bool more, AddLine());
    LODE_REQUIRE(more && lines_ - first_line_ < kMostLinesInRow, "line ", first_line_,
                 " opens a quote that is not closed; close it, or ", remedy);
    const std::string_view line = text_.substr(counted);
    is_open = std::ranges::count(line, '"') % 2 == 0;
    all_look_whole &= looks_whole(line) || Trimmed(line).empty();
  }
  // Many programs write a quote as it is, and two of those would swallow the rows between them.
  LODE_REQUIRE(!all_look_whole || spec_.options.quoting == "csv", "line ", first_line_,
               " opens a quote that ends on line ", lines_,
               ", but each of those lines looks like a row; ", remedy, ", and otherwise csv");
  return absl::OkStatus();
}

// Files that were joined end to end repeat their header.
bool RowReader::IsEmptyOrHeader() const {
  if (layout_->kind != Layout::Kind::kDelimited) return false;
  // A lone "" is how a file of one column holds an empty cell.
  const bool quote_is_filler = layout_->fields.size() > 1 && spec_.options.quoting != "none";
  const auto is_filler = [&](char c) {
    return c == layout_->separator || IsBlank(c) || (c == '"' && quote_is_filler);
  };
  return std::ranges::all_of(text_, is_filler) || text_ == layout_->header;
}

// Spreadsheets write such rows for blank ones, but results would no longer line up with examples.
void RowReader::WarnIfEmptyRowIsExample() const {
  const auto may_be_empty = [&](const VarDesc& input) {
    return input.lod_level > 0 || input.input_kind == InputKind::kText ||
           spec_.missing.contains(input.name);
  };
  if (text_ != layout_->header && std::ranges::all_of(spec_.inputs, may_be_empty)) {
    WarnOnce(
        "rows whose cells are all empty are passed over; if they are examples, add a column that "
        "is never empty, such as a row number");
  }
}

// Some programs end every row with a separator, or only the header. The first row shows that.
void RowReader::AllowTrailingSeparators() {
  if (layout_->header.empty() || !splitter_.Split(text_, layout_->separator).ok()) return;
  std::vector<Layout::Field>& fields = layout_->fields;
  const std::vector<std::string_view>& cells = splitter_.cells();
  while (fields.size() > cells.size() && fields.back().name.empty()) fields.pop_back();
  if (cells.size() == fields.size() + 1 && cells.back().empty()) fields.emplace_back();
}

absl::StatusOr<bool> RowReader::Next() {
  while (true) {
    begin_ = next_;
    first_line_ = lines_ + 1;
    LODE_ASSIGN_OR_RETURN(const bool more, AddLine());
    if (!more) break;
    if (lines_ <= spec_.options.skip_lines || Trimmed(text_).empty()) continue;
    if (layout_ == nullptr) {
      if (text_.find_first_not_of(",;| \t") == text_.npos) continue;
      LODE_ASSIGN_OR_RETURN(std::optional<Layout> layout, finder_.Offer(text_, lines_));
      if (!layout) continue;
      layout_ = std::make_shared<Layout>(*std::move(layout));
    }
    if (IsEmptyOrHeader()) {
      WarnIfEmptyRowIsExample();
      continue;
    }
    LODE_RETURN_IF_ERROR(FinishQuotedCell());
    if (!std::exchange(has_row_, true)) AllowTrailingSeparators();
    return true;
  }
  if (layout_ == nullptr) LODE_RETURN_IF_ERROR(finder_.NotFound());
  return false;
}

}  // namespace lode::data
