#include "framework/op/control.h"

namespace lode {

std::optional<Operand> CommonType(const Operand& a, const Operand& b) {
  if (a.dtype != b.dtype || a.rank() != b.rank() || a.lod.levels() != b.lod.levels()) {
    return std::nullopt;
  }
  Operand common = {a.dtype, a.shape, LoD::Unknown(a.lod.levels())};
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] != b.shape[axis]) common.shape[axis] = kUnknown;
  }
  return common;
}

}  // namespace lode
