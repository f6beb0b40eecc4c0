#include "framework/data/cells.h"

#include <csv.h>

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "framework/base/status.h"

namespace lode::data {
namespace {

// In a row with none, a quote is a character like any other.
bool HasQuotedCell(std::string_view row, char separator) {
  for (size_t at = row.find('"'); at != row.npos; at = row.find('"', at + 1)) {
    size_t before = at;
    while (before > 0 && row[before - 1] == ' ' && separator != ' ') --before;
    if (before == 0 || row[before - 1] == separator) return true;
  }
  return false;
}

}  // namespace

std::optional<size_t> CountIn(std::string_view text) {
  size_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  return error == std::errc() && end == text.end() ? std::optional(count) : std::nullopt;
}

std::string Folded(std::string_view name) {
  std::string folded;
  for (const char c : name) {
    if (c != ' ' && c != '_' && c != '-' && c != '#') folded += absl::ascii_tolower(c);
  }
  return folded;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kShown = 40;
  size_t end = text.size() > kShown ? kShown : text.size();
  while (end > 0 && end < text.size() && (text[end] & 0xc0) == 0x80) --end;  // Not in a character.
  return Cat("'", absl::Utf8SafeCHexEscape({text.data(), end}), end < text.size() ? "...'" : "'");
}

absl::Status CellSplitter::Split(std::string_view row, char separator) {
  cells_.clear();
  is_open_ = false;
  if (quotes_ && HasQuotedCell(row, separator)) return SplitQuoted(row, separator);
  for (size_t end = 0; end != row.npos; row.remove_prefix(end + 1)) {
    end = row.find(separator);
    cells_.push_back(Trimmed(row.substr(0, end)));
  }
  return absl::OkStatus();
}

bool CellSplitter::EndsInQuotes(std::string_view row, char separator) {
  return row.find('"') != row.npos && std::ranges::count(row, '"') % 2 != 0 &&
         !Split(row, separator).ok() && is_open_;
}

absl::Status CellSplitter::SplitQuoted(std::string_view row, char separator) {
  unquoted_.clear();
  unquoted_.reserve(row.size());  // So the cells never move.
  const auto add = [](void* text, size_t size, void* splitter) {
    auto& self = *static_cast<CellSplitter*>(splitter);
    const size_t begin = self.unquoted_.size();
    self.unquoted_.append(static_cast<const char*>(text), size);
    self.cells_.push_back(Trimmed(std::string_view(self.unquoted_).substr(begin)));
  };
  csv_parser parser = {};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  csv_set_delim(&parser, separator);
  csv_set_blk_size(&parser, row.size() + 1);
  csv_set_term_func(&parser, [](unsigned char) { return 0; });  // The row is whole already.
  const bool parsed = csv_parse(&parser, row.data(), row.size(), add, nullptr, this) == row.size();
  is_open_ = parsed && csv_fini(&parser, add, nullptr, this) != 0;
  csv_free(&parser);
  LODE_REQUIRE(parsed && !is_open_,
               "a quote is out of place; put the whole cell in quotes and double each quote within "
               "it, or if the file's quotes are plain text, give ",
               spec_.Spelled("quoting"), " none");
  return absl::OkStatus();
}

}  // namespace lode::data
