// Turns the text of rows into the feeds of a batch.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/data/column.h"
#include "framework/data/layout.h"

namespace lode::data {

class RowParser {
 public:
  explicit RowParser(const RowSpec& spec);

  // A bad row adds nothing, and its error names the file, the line and the column.
  absl::Status Add(std::string_view row, const Layout& layout, const std::string& file,
                   int64_t line);
  // Gives the rows so far, and starts again.
  absl::StatusOr<TensorMap> Take(bool pin_memory);
  // Warns if it seems that an input's name is misspelt in all the named slots so far.
  void WarnOfUnnamedInput() const;

 private:
  absl::Status AddCells(std::string_view row, const Layout& layout);
  absl::Status AddCountedSlots(std::string_view row, const Layout& layout);
  absl::Status AddNamedSlots(std::string_view row);
  // Null if no input has that name.
  Column* ColumnOfSlot(std::string_view name);
  absl::Status Complete(const Layout& layout);

  const RowSpec& spec_;
  std::vector<Column> columns_;
  std::unordered_map<std::string_view, Column*> by_name_;
  std::unordered_map<std::string, Column*> by_folded_name_;  // Null for a name of several.
  CellSplitter splitter_;
  // Of the rows of named slots so far.
  int64_t named_rows_ = 0;
  std::vector<bool> was_named_;  // By input.
  std::string unknown_slot_;     // The last.
  // Where an error lies: the index of a field, or in named slots the name.
  size_t field_ = 0;
  std::string_view slot_;
};

}  // namespace lode::data
