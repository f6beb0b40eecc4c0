// How the slots of a backward op refer to those of its forward op.
#pragma once

#include <string_view>

#include "framework/op/op_def.h"

namespace lode {

// The name of the forward slot that `slot` is, or holds the gradient of.
inline std::string_view ForwardName(const SlotDef& slot) {
  return slot.name.substr(0, slot.name.find(kGradientSuffix));
}

}  // namespace lode
