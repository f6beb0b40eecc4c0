#include "framework/op/op_def.h"

#include <algorithm>
#include <bit>
#include <ostream>

namespace lode {
namespace {

int SlotIndex(absl::Span<const SlotDef> slots, std::string_view name) {
  for (int i = 0; i < std::ssize(slots); ++i) {
    if (slots[i].name == name) return i;
  }
  return -1;
}

}  // namespace

int OpDef::InputIndex(std::string_view slot) const { return SlotIndex(inputs, slot); }

int OpDef::OutputIndex(std::string_view slot) const { return SlotIndex(outputs, slot); }

const AttrDef* OpDef::FindAttr(std::string_view name) const {
  const auto* found = std::ranges::find(attrs, name, &AttrDef::name);
  return found != attrs.end() ? found : nullptr;
}

std::ostream& operator<<(std::ostream& out, DTypeSet dtypes) {
  int left = std::popcount(dtypes.bits);
  for (const DType dtype : kAllDTypes) {
    if (!dtypes.contains(dtype)) continue;
    --left;
    out << dtype << (left > 1 ? ", " : left == 1 ? " or " : "");
  }
  return out;
}

}  // namespace lode
