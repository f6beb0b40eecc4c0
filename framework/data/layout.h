// Which part of a file's rows feeds which input, as its first lines or the options say.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/data/cells.h"
#include "framework/data/read_options.h"

namespace lode::data {

struct Layout {
  enum class Kind {
    kDelimited,
    kCountedSlots,  // "1 0 2 71 9": each slot's number of values, and then those.
    kNamedSlots,    // "click:0 tags:71 tags:9".
  };
  struct Field {
    std::string name;
    int input = -1;          // Its index, or -1 if nothing needs the field.
    bool is_single = false;  // It holds one value, which may have spaces in it.
  };

  Kind kind = Kind::kDelimited;
  char separator = '\t';
  std::vector<Field> fields;  // The columns, or the counted slots.
  std::string header;         // The line, if there is one.
};

class LayoutFinder {
 public:
  explicit LayoutFinder(const RowSpec& spec) : spec_(spec), splitter_(spec) {}

  // Takes a file's lines that are not blank, until it gives the layout. Unless that has a header,
  // the last line was the first row.
  absl::StatusOr<std::optional<Layout>> Offer(std::string_view line, int64_t number);
  // Says what was wrong with those so far.
  absl::Status NotFound() const;

 private:
  // The layout with these fields, of which `lacking` gets the inputs that have none.
  absl::StatusOr<Layout> Match(const std::vector<std::string>& names,
                               std::vector<std::string>& lacking) const;
  absl::StatusOr<std::optional<Layout>> AsHeader(std::string_view line, int64_t number);
  absl::StatusOr<std::optional<Layout>> AsSlots(std::string_view line) const;
  absl::StatusOr<std::optional<Layout>> AsGivenColumns(std::string_view line, int64_t number);
  // Of the line that was split last.
  absl::StatusOr<bool> NamesGivenColumns(const Layout& layout, int64_t number) const;
  absl::Status CheckTitles(const Layout& layout);
  std::string Separators() const;

  const RowSpec& spec_;
  CellSplitter splitter_;
  std::vector<std::pair<int64_t, std::string>> passed_;  // By line.
  // Of the line that came nearest to a header.
  int64_t nearest_line_ = 0;
  std::vector<std::string> lacking_;
};

}  // namespace lode::data
