// Reading the slots and attributes of ops that are known to import.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "framework/base/status.h"
#include "framework/program/program.h"

namespace lode::internal {

// The first variable in a slot, or "".
inline std::string FirstIn(const SlotMap& slots, std::string_view slot) {
  const auto names = slots.find(slot);
  return names == slots.end() || names->second.empty() ? "" : names->second[0];
}

inline std::vector<int64_t> IntegersOfAttr(const OpDesc& op, std::string_view name) {
  const auto attr = op.attrs.find(name);
  return attr == op.attrs.end() ? std::vector<int64_t>() : attr->second.ints;
}

inline int64_t IntegerOfAttr(const OpDesc& op, std::string_view name, int64_t fallback) {
  const std::vector<int64_t> integers = IntegersOfAttr(op, name);
  return integers.empty() ? fallback : integers[0];
}

// For a message, as in "the softmax that gives 'scores'".
inline std::string NameOfOp(const OpDesc& op) {
  std::string result = FirstIn(op.outputs, "Out");
  for (const auto& [slot, names] : op.outputs) {
    if (result.empty() && !names.empty()) result = names[0];
  }
  return Cat("the ", op.type, " that gives '", result, "'");
}

}  // namespace lode::internal
