#include "framework/data/layout.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "framework/base/status.h"
#include "framework/io/weights.h"

namespace lode::data {
namespace {

constexpr size_t kMostTitleLines = 30;
constexpr size_t kNamesShown = 8;

// None if the line is not made of whole slots.
std::optional<size_t> CountSlots(std::string_view line) {
  size_t slots = 0;
  for (std::string_view word; !(word = TakeWord(line)).empty(); ++slots) {
    const std::optional<size_t> count = CountIn(word);
    if (!count) return std::nullopt;
    for (size_t i = 0; i < *count; ++i) {
      if (TakeWord(line).empty()) return std::nullopt;
    }
  }
  return slots;
}

// Unless the format was given, the line must name an input.
bool IsNamedSlots(std::string_view line, const RowSpec& spec) {
  bool is_known = spec.options.format == "slots";
  for (std::string_view word; !(word = TakeWord(line)).empty();) {
    const size_t colon = word.find(':');
    if (colon == word.npos) return false;
    is_known |= std::ranges::count(spec.declared, Folded(word.substr(0, colon)), Folded) > 0;
  }
  return is_known;
}

std::vector<std::string> NamesOfInputs(const std::vector<VarDesc>& inputs) {
  std::vector<std::string> names(inputs.size());
  std::ranges::transform(inputs, names.begin(), &VarDesc::name);
  return names;
}

}  // namespace

absl::StatusOr<Layout> LayoutFinder::Match(const std::vector<std::string>& names,
                                           std::vector<std::string>& lacking) const {
  Layout layout;
  std::map<std::string, std::vector<size_t>> exact;
  std::map<std::string, std::vector<size_t>> folded;
  for (size_t i = 0; i < names.size(); ++i) {
    layout.fields.push_back({names[i]});
    exact[names[i]].push_back(i);
    if (std::ranges::count(spec_.declared, names[i]) == 0) folded[Folded(names[i])].push_back(i);
  }
  for (int index = 0; index < std::ssize(spec_.inputs); ++index) {
    const VarDesc& input = spec_.inputs[index];
    const std::vector<size_t>& found =
        exact.contains(input.name) ? exact[input.name] : folded[Folded(input.name)];
    if (found.empty()) lacking.push_back(input.name);
    const bool one_each = input.lod_level == 0 && std::ssize(found) == WidthOf(input);
    LODE_REQUIRE(found.size() <= 1 || one_each || (input.lod_level > 0 && !spec_.columns.empty()),
                 found.size(), " columns are named '", input.name, "', but that input is ", input,
                 "; give it one column, or one for each of its values");
    for (const size_t i : found) {
      LODE_REQUIRE(layout.fields[i].input < 0, "the column ", Quoted(names[i]), " could be '",
                   input.name, "' or '", spec_.inputs[layout.fields[i].input].name,
                   "'; spell it as one of those");
      layout.fields[i].input = index;
      layout.fields[i].is_single = one_each;
    }
  }
  return layout;
}

std::string LayoutFinder::Separators() const {
  return spec_.separator != '\0' ? std::string(1, spec_.separator) : "\t,;|";
}

absl::StatusOr<std::optional<Layout>> LayoutFinder::AsHeader(std::string_view line,
                                                             int64_t number) {
  for (const char separator : Separators()) {
    if (!splitter_.Split(line, separator).ok()) continue;
    std::vector<std::string> lacking;
    absl::StatusOr<Layout> layout =
        Match({splitter_.cells().begin(), splitter_.cells().end()}, lacking);
    LODE_RETURN_IF_ERROR(InContext(layout.status(), "line ", number));
    if (lacking.empty()) {
      layout->separator = separator;
      layout->header = line;
      LODE_RETURN_IF_ERROR(CheckTitles(*layout));
      return *std::move(layout);
    }
    if (lacking.size() < (nearest_line_ > 0 ? lacking_.size() : spec_.inputs.size())) {
      nearest_line_ = number;
      lacking_ = std::move(lacking);
    }
  }
  return std::nullopt;
}

// A row above the header would be lost without a word.
absl::Status LayoutFinder::CheckTitles(const Layout& layout) {
  for (const auto& [number, line] : passed_) {
    if (layout.fields.size() == 1 || !splitter_.Split(line, layout.separator).ok()) continue;
    const std::vector<std::string_view>& cells = splitter_.cells();
    const size_t empty = std::ranges::count(cells, std::string_view());
    LODE_REQUIRE(cells.size() != layout.fields.size() || 2 * empty >= cells.size(), "line ", number,
                 " is above the header, but looks like a row; move it, or pass over it with ",
                 spec_.Spelled("skip_lines"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Layout>> LayoutFinder::AsSlots(std::string_view line) const {
  const std::vector<std::string>& names = spec_.columns.empty() ? spec_.declared : spec_.columns;
  const size_t slots = CountSlots(line).value_or(0);
  const bool is_counted = slots == names.size();
  if (!is_counted && spec_.columns.empty() && IsNamedSlots(line, spec_)) {
    return Layout{.kind = Layout::Kind::kNamedSlots};
  }
  if (!is_counted && spec_.options.format != "slots") return std::nullopt;
  std::vector<std::string> lacking;
  LODE_ASSIGN_OR_RETURN(Layout layout, Match(names, lacking));
  LODE_REQUIRE(lacking.empty(), spec_.Spelled("columns"), " lacks ",
               QuoteSome(lacking, kNamesShown));
  layout.kind = Layout::Kind::kCountedSlots;
  // A model may have room for more features than a log has yet. Every line must then be as short as
  // the first, so one that was cut off is still found.
  const auto may_be_empty = [&](const Layout::Field& field) {
    return field.input < 0 || spec_.inputs[field.input].lod_level > 0;
  };
  if (slots > 0 && slots < names.size() &&
      std::all_of(layout.fields.begin() + slots, layout.fields.end(), may_be_empty)) {
    WarnOnce(Cat("the lines have ", slots, " slots, but there are ", names.size(),
                 " inputs, so those from '", names[slots], "' on are empty in every example"));
    layout.fields.resize(slots);
  }
  return layout;
}

absl::StatusOr<std::optional<Layout>> LayoutFinder::AsGivenColumns(std::string_view line,
                                                                   int64_t number) {
  std::vector<std::string> lacking;
  LODE_ASSIGN_OR_RETURN(Layout layout, Match(spec_.columns, lacking));
  LODE_REQUIRE(lacking.empty(), spec_.Spelled("columns"), " lacks ",
               QuoteSome(lacking, kNamesShown));
  std::string fitting;
  size_t most = 0;
  for (const char separator : Separators()) {
    if (!splitter_.Split(line, separator).ok()) continue;
    most = std::max(most, splitter_.cells().size());
    if (splitter_.cells().size() == spec_.columns.size()) fitting += separator;
  }
  if (fitting.empty() && spec_.options.format.empty()) {
    LODE_ASSIGN_OR_RETURN(std::optional<Layout> slots, AsSlots(line));
    if (slots) return slots;
  }
  LODE_REQUIRE(!fitting.empty(), "line ", number, " has ", most, most == 1 ? " cell" : " cells",
               ", but ", spec_.Spelled("columns"), " names ", spec_.columns.size(),
               "; mend that, give ", spec_.Spelled("separator"), ", or pass over a title with ",
               spec_.Spelled("skip_lines"));
  LODE_REQUIRE(fitting.size() == 1 || fitting[0] == '\t', "line ", number, " could be cut at '",
               fitting[0], "' or at '", fitting[1], "'; choose with ", spec_.Spelled("separator"));
  layout.separator = fitting[0];
  LODE_RETURN_IF_ERROR(splitter_.Split(line, layout.separator));
  LODE_ASSIGN_OR_RETURN(const bool is_header, NamesGivenColumns(layout, number));
  if (is_header) layout.header = line;
  return layout;
}

// A file may have a header all the same, which names at least one column as the option does.
absl::StatusOr<bool> LayoutFinder::NamesGivenColumns(const Layout& layout, int64_t number) const {
  const std::vector<std::string_view>& cells = splitter_.cells();
  std::set<std::string> given;
  for (const Layout::Field& field : layout.fields) {
    if (field.input >= 0) given.insert(Folded(field.name));
  }
  int in_place = 0;
  int elsewhere = 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::string cell = Folded(cells[i]);
    if (CountIn(cell)) return false;
    if (given.contains(cell)) ++(cell == Folded(layout.fields[i].name) ? in_place : elsewhere);
  }
  LODE_REQUIRE(elsewhere < 2, "line ", number, " is a header, in another order than ",
               spec_.Spelled("columns"), "; leave that out, or pass over the line with ",
               spec_.Spelled("skip_lines"));
  return in_place > 0;
}

absl::StatusOr<std::optional<Layout>> LayoutFinder::Offer(std::string_view line, int64_t number) {
  if (spec_.options.format == "slots") return AsSlots(line);
  if (!spec_.columns.empty()) return AsGivenColumns(line, number);
  LODE_ASSIGN_OR_RETURN(std::optional<Layout> layout, AsHeader(line, number));
  if (!layout && passed_.empty() && spec_.options.format.empty()) {
    LODE_ASSIGN_OR_RETURN(layout, AsSlots(line));
  }
  if (layout) return layout;
  passed_.emplace_back(number, line);
  if (passed_.size() > kMostTitleLines) return NotFound();
  return std::nullopt;
}

absl::Status LayoutFinder::NotFound() const {
  if (passed_.empty()) return absl::OkStatus();  // The file is empty.
  LODE_REQUIRE(nearest_line_ == 0, "the header on line ", nearest_line_, " has no column for ",
               QuoteSome(lacking_, kNamesShown), "; rename one, or name them all with ",
               spec_.Spelled("columns"));
  const std::string& first = passed_[0].second;
  LODE_REQUIRE(!first.starts_with('{'),
               "it holds JSON, but requests in JSON must come as one plain file or pipe");
  return Invalid("it begins with ", Quoted(first), ", and no header names the inputs ",
                 QuoteSome(NamesOfInputs(spec_.inputs), kNamesShown), "; name the columns with ",
                 spec_.Spelled("columns"), ", or give ", spec_.Spelled("separator"), " or ",
                 spec_.Spelled("format"));
}

}  // namespace lode::data
