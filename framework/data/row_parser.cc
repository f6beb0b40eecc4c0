#include "framework/data/row_parser.h"

#include <algorithm>
#include <optional>

#include "framework/base/status.h"

namespace lode::data {

RowParser::RowParser(const RowSpec& spec)
    : spec_(spec), splitter_(spec), was_named_(spec.inputs.size()) {
  columns_.reserve(spec.inputs.size());
  // An input that is not needed is still no other input's name in another spelling.
  for (const std::string& name : spec.declared) by_name_[name] = nullptr;
  for (const VarDesc& input : spec.inputs) {
    Column* column = by_name_[input.name] = &columns_.emplace_back(input, spec);
    const auto [entry, is_new] = by_folded_name_.emplace(Folded(input.name), column);
    if (!is_new) entry->second = nullptr;
  }
}

absl::Status RowParser::AddCells(std::string_view row, const Layout& layout) {
  const absl::Status split = splitter_.Split(row, layout.separator);
  const std::vector<std::string_view>& cells = splitter_.cells();
  field_ = std::min(cells.size(), layout.fields.size());
  LODE_RETURN_IF_ERROR(split);
  LODE_REQUIRE(cells.size() == layout.fields.size(), "the row has ", cells.size(),
               cells.size() == 1 ? " cell" : " cells", ", but there are ", layout.fields.size(),
               " columns",
               cells.size() > field_ ? "; put a cell that holds the separator in quotes" : "");
  for (field_ = 0; field_ < cells.size(); ++field_) {
    const Layout::Field& field = layout.fields[field_];
    if (field.input < 0) continue;
    Column& column = columns_[field.input];
    LODE_RETURN_IF_ERROR(field.is_single ? column.AddValue(cells[field_])
                                         : column.AddValues(cells[field_]));
  }
  return absl::OkStatus();
}

absl::Status RowParser::AddCountedSlots(std::string_view row, const Layout& layout) {
  for (field_ = 0; field_ < layout.fields.size(); ++field_) {
    const std::string_view word = TakeWord(row);
    LODE_REQUIRE(!word.empty(), "the line ends here, but there are ", layout.fields.size(),
                 " slots");
    const std::optional<size_t> count = CountIn(word);
    LODE_REQUIRE(count, Quoted(word),
                 " is not a count; each slot begins with its number of values");
    const int input = layout.fields[field_].input;
    for (size_t i = 0; i < *count; ++i) {
      const std::string_view value = TakeWord(row);
      LODE_REQUIRE(!value.empty(), "the line ends after ", i, " of the slot's ", *count, " values");
      if (input >= 0) LODE_RETURN_IF_ERROR(columns_[input].AddValue(value));
    }
  }
  LODE_REQUIRE(Trimmed(row).empty(), "there are ", layout.fields.size(),
               " slots, but the line goes on with ", Quoted(Trimmed(row)));
  return absl::OkStatus();
}

Column* RowParser::ColumnOfSlot(std::string_view name) {
  if (const auto exact = by_name_.find(name); exact != by_name_.end()) return exact->second;
  const auto folded = by_folded_name_.find(Folded(name));
  if (folded != by_folded_name_.end() && folded->second != nullptr) return folded->second;
  unknown_slot_ = name;
  return nullptr;
}

absl::Status RowParser::AddNamedSlots(std::string_view row) {
  for (std::string_view word; !(word = TakeWord(row)).empty();) {
    const size_t colon = word.find(':');
    slot_ = word.substr(0, colon);
    LODE_REQUIRE(colon != word.npos, "it has no value; write NAME:VALUE");
    Column* column = ColumnOfSlot(slot_);
    if (column == nullptr) continue;
    was_named_[column - columns_.data()] = true;
    LODE_RETURN_IF_ERROR(column->AddValue(word.substr(colon + 1)));
  }
  // The key of no text would hide a misspelt name. Numbers are checked as in any other layout.
  for (const Column& column : columns_) {
    const VarDesc& input = column.input();
    slot_ = input.name;
    LODE_REQUIRE(!column.is_empty() || input.input_kind != InputKind::kText ||
                     input.lod_level > 0 || spec_.missing.contains(input.name),
                 "the line lacks it; check the names, or if the id may be left out give ",
                 spec_.Spelled("missing"), " ", input.name, "=0");
  }
  constexpr int64_t kRowsBeforeWarning = 100'000;
  if (++named_rows_ == kRowsBeforeWarning) WarnOfUnnamedInput();
  return absl::OkStatus();
}

void RowParser::WarnOfUnnamedInput() const {
  const auto unnamed = std::find(was_named_.begin(), was_named_.end(), false);
  if (unknown_slot_.empty() || unnamed == was_named_.end()) return;
  WarnOnce(Cat("no line so far names the input '", spec_.inputs[unnamed - was_named_.begin()].name,
               "', and slots such as ", Quoted(unknown_slot_),
               " are left out, as they name none; check the spelling"));
}

absl::Status RowParser::Complete(const Layout& layout) {
  for (int input = 0; input < std::ssize(columns_); ++input) {
    absl::Status complete = columns_[input].CompleteExample();
    if (complete.ok()) continue;
    slot_ = columns_[input].input().name;
    field_ = std::ranges::find(layout.fields, input, &Layout::Field::input) - layout.fields.begin();
    return complete;
  }
  return absl::OkStatus();
}

absl::Status RowParser::Add(std::string_view row, const Layout& layout, const std::string& file,
                            int64_t line) {
  using enum Layout::Kind;
  absl::Status status = layout.kind == kDelimited      ? AddCells(row, layout)
                        : layout.kind == kCountedSlots ? AddCountedSlots(row, layout)
                                                       : AddNamedSlots(row);
  if (status.ok()) status = Complete(layout);
  if (status.ok()) {
    for (Column& column : columns_) column.KeepExample();
    return status;
  }
  for (Column& column : columns_) column.DropExample();
  if (layout.kind == kNamedSlots)
    return InContext(status, file, ", line ", line, ", slot ", Quoted(slot_));
  const bool is_named = field_ < layout.fields.size() && !layout.fields[field_].name.empty();
  return InContext(status, file, ", line ", line,
                   layout.kind == kDelimited ? ", column " : ", slot ", field_ + 1,
                   is_named ? Cat(" (", Quoted(layout.fields[field_].name), ")") : "");
}

absl::StatusOr<TensorMap> RowParser::Take(bool pin_memory) {
  TensorMap feeds;
  for (Column& column : columns_) {
    LODE_ASSIGN_OR_RETURN(feeds[column.input().name], column.Take(pin_memory));
  }
  return feeds;
}

}  // namespace lode::data
