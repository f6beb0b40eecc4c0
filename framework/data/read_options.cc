#include "framework/data/read_options.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "framework/base/status.h"
#include "framework/data/cells.h"

namespace lode::data {
namespace {

constexpr size_t kMostColumns = 1'000'000;

std::vector<std::string> EntriesOfList(const std::string& list) {
  if (list.empty()) return {};
  std::vector<std::string> entries = absl::StrSplit(list, ',');
  for (std::string& entry : entries) entry = std::string(Trimmed(entry));
  return entries;
}

// One entry of the option `columns`: a name, "dense:13" or "C1..C26".
absl::Status AddColumns(const std::string& entry, std::vector<std::string>& names) {
  const auto stem_of = [](const std::string& name) {
    return name.substr(0, name.find_last_not_of("0123456789") + 1);
  };
  if (const size_t dots = entry.find(".."); dots != entry.npos) {
    const std::string from = entry.substr(0, dots);
    const std::string to = entry.substr(dots + 2);
    const std::string stem = stem_of(from);
    const std::optional<size_t> first = CountIn(from.substr(stem.size()));
    const std::optional<size_t> last = CountIn(to.substr(stem_of(to).size()));
    LODE_REQUIRE(first && last && stem == stem_of(to) && *first <= *last && *last < kMostColumns,
                 Quoted(entry), " is no range such as C1..C26");
    for (size_t i = *first; i <= *last; ++i) names.push_back(Cat(stem, i));
    return absl::OkStatus();
  }
  const size_t colon = entry.rfind(':');
  const std::optional<size_t> count = colon == entry.npos ? 1 : CountIn(entry.substr(colon + 1));
  LODE_REQUIRE(count && *count > 0 && *count < kMostColumns, Quoted(entry),
               " is no name with a count, such as dense:13");
  names.insert(names.end(), *count, entry.substr(0, colon));
  return absl::OkStatus();
}

// One entry of the option `missing`: a number for the inputs that have no other, or "dense=0".
absl::Status AddMissing(const std::string& entry, RowSpec& spec) {
  const size_t equals = entry.rfind('=');
  double number = 0;
  LODE_REQUIRE(absl::SimpleAtod(entry.substr(equals + 1), &number) && std::isfinite(number),
               Quoted(entry), " is neither a number nor an input with one, such as dense=0");
  if (equals == entry.npos) {
    // Otherwise the end of "price=0,5" would fill in the labels.
    LODE_REQUIRE(spec.missing.empty(), Quoted(entry),
                 " names no input, so it must come first; write a fraction with a point, as 0.5");
    for (const VarDesc& input : spec.inputs) spec.missing[input.name] = number;
    return absl::OkStatus();
  }
  const std::string name = entry.substr(0, equals);
  LODE_REQUIRE(std::ranges::count(spec.declared, name) > 0, "the program has no input ",
               Quoted(name));
  spec.missing[name] = number;
  return absl::OkStatus();
}

}  // namespace

std::string RowSpec::Spelled(std::string option) const {
  if (!options.are_flags) return "the option " + option;
  std::ranges::replace(option, '_', '-');
  return "--" + option;
}

absl::StatusOr<RowSpec> MakeRowSpec(ReadOptions options, std::vector<VarDesc> inputs,
                                    std::vector<std::string> declared) {
  RowSpec spec = {std::move(options), std::move(inputs), std::move(declared)};
  const std::string& format = spec.options.format;
  LODE_REQUIRE(format.empty() || format == "csv" || format == "slots", spec.Spelled("format"),
               " is ", Quoted(format), ", but must be csv, for any separator, or slots");
  const std::string& quoting = spec.options.quoting;
  LODE_REQUIRE(quoting.empty() || quoting == "csv" || quoting == "none", spec.Spelled("quoting"),
               " is ", Quoted(quoting), ", but must be csv or none");
  std::string separator = spec.options.separator;
  if (separator == "tab" || separator == "\\t") separator = "\t";
  LODE_REQUIRE(separator.size() <= 1 && separator.find_first_of("\"\r\n") == separator.npos,
               spec.Spelled("separator"), " is ", Quoted(separator),
               ", but must be one character, or tab");
  spec.separator = separator[0];
  for (const std::string& entry : EntriesOfList(spec.options.columns)) {
    LODE_RETURN_IF_ERROR(InContext(AddColumns(entry, spec.columns), spec.Spelled("columns")));
  }
  for (const std::string& entry : EntriesOfList(spec.options.missing)) {
    LODE_RETURN_IF_ERROR(InContext(AddMissing(entry, spec), spec.Spelled("missing")));
  }
  LODE_REQUIRE(!spec.inputs.empty(), "the program needs no input, so there is nothing to read");
  for (const VarDesc& input : spec.inputs) {
    LODE_REQUIRE(input.shape.rank() > 0 && input.shape.With(0, 1).known() && WidthOf(input) > 0 &&
                     input.lod_level <= 1,
                 "a data file cannot feed '", input.name, "', which is ", input,
                 "; it needs a first axis for examples, fixed sizes after that, and at most one ",
                 "LoD level. Use requests in JSON");
  }
  return spec;
}

}  // namespace lode::data
