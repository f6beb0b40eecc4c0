// The constant arrays that generated tables point into.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/opgen/attr_types.h"

namespace lode::opgen {

using Items = std::vector<std::string>;

class ArrayWriter {
 public:
  // Defines an array, and returns an expression for a span of it.
  std::string Array(const std::string& type, const Items& items) {
    if (items.empty()) return "{}";
    std::string name = absl::StrCat("kArray", arrays_++);
    absl::StrAppend(&text_, "constexpr ", type, " ", name, "[] = {\n    ",
                    absl::StrJoin(items, ",\n    "), "};\n");
    return name;
  }

  std::string Strings(const google::protobuf::RepeatedPtrField<std::string>& strings) {
    Items items;
    for (const std::string& text : strings) items.push_back(Quote(text));
    return Array("std::string_view", items);
  }

  std::string& text() { return text_; }

 private:
  std::string text_;
  int arrays_ = 0;
};

inline std::string Braced(const Items& fields) { return "{" + absl::StrJoin(fields, ", ") + "}"; }

inline std::string Boolean(bool value) { return value ? "true" : "false"; }

}  // namespace lode::opgen
