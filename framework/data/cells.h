// Cuts a row of a data file into its cells, and a cell into its words.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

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

// The start of a user's text in quotes, with nothing in it that a terminal would obey.
std::string Quoted(std::string_view text);

// Whether some cell begins with a quote. In a row with none, a quote is a character like any other.
bool HasQuotedCell(std::string_view row, char separator);

class CellSplitter {
 public:
  // After an error, cells() has those before the bad one.
  absl::Status Split(std::string_view row, char separator);
  // Trimmed, and valid while the row is, until the next Split.
  const std::vector<std::string_view>& cells() const { return cells_; }

 private:
  absl::Status SplitQuoted(std::string_view row, char separator);

  std::vector<std::string_view> cells_;
  std::string unquoted_;
};

}  // namespace lode::data
