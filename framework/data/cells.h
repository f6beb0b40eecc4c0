// Cuts a row of a data file into its cells, and a cell into its words.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "framework/data/read_options.h"

namespace lode::data {

inline bool IsBlank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

inline std::string_view Trimmed(std::string_view text) {
  while (!text.empty() && IsBlank(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsBlank(text.back())) text.remove_suffix(1);
  return text;
}

// Takes the first word off `text`. It is empty if there is none.
inline std::string_view TakeWord(std::string_view& text) {
  size_t begin = 0;
  while (begin < text.size() && IsBlank(text[begin])) ++begin;
  size_t end = begin;
  while (end < text.size() && !IsBlank(text[end])) ++end;
  const std::string_view word = text.substr(begin, end - begin);
  text.remove_prefix(end);
  return word;
}

// None unless it is all digits.
std::optional<size_t> CountIn(std::string_view text);

// So that "User ID" names the input user_id.
std::string Folded(std::string_view name);

// The start of a user's text in quotes, with nothing in it that a terminal would obey.
std::string Quoted(std::string_view text);

class CellSplitter {
 public:
  explicit CellSplitter(const RowSpec& spec)
      : spec_(spec), quotes_(spec.options.quoting != "none") {}

  // After an error, cells() has those before the bad one.
  absl::Status Split(std::string_view row, char separator);
  // Whether a quoted cell is still open at the end of `row`, and so holds a line break.
  bool EndsInQuotes(std::string_view row, char separator);
  // Trimmed, and valid while the row is, until the next Split.
  const std::vector<std::string_view>& cells() const { return cells_; }

 private:
  absl::Status SplitQuoted(std::string_view row, char separator);

  const RowSpec& spec_;
  const bool quotes_;
  bool is_open_ = false;
  std::vector<std::string_view> cells_;
  std::string unquoted_;
};

}  // namespace lode::data
