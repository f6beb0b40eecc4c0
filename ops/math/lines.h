// A tensor seen as lines along one axis. The elements of a line lie `inner` apart.
#pragma once

#include <cstdint>

#include "framework/op/kernel.h"

namespace lode::kernels {

// Lines are numbered from 0 to outer * inner, as the elements left by reducing the axis would be.
LODE_HOST_DEVICE inline int64_t LineStart(const AxisSplit& split, int64_t line) {
  if (split.inner == 1) return line * split.size;
  return line / split.inner * split.size * split.inner + line % split.inner;
}

// The lines along an axis, or with `flatten` one line of all the elements.
inline AxisSplit LinesOf(const Operand& x, int64_t axis, bool flatten = false) {
  return flatten ? AxisSplit({x.numel()}, 0) : AxisSplit(x.shape, WrapAxis(axis, x.rank()));
}

}  // namespace lode::kernels
