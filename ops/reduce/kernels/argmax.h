// What the CPU and CUDA kernels of the searches and sorts share.
#pragma once

#include "ops/elementwise/kernels/scalar.h"

namespace lode::kernels {

// Whether a value takes the place of the best one that came before it.
template <class T>
LODE_HOST_DEVICE bool Beats(T value, T best, bool largest) {
  return !IsNaN(best) && (IsNaN(value) || (largest ? value > best : value < best));
}

// For the gradient of a sort. The form is that of cuda::DescribeFault.
inline absl::Status PositionOutsideLine(int64_t index, int64_t position, int64_t size) {
  return Invalid("index ", index, " at position ", position, " is outside an axis of size ", size);
}

}  // namespace lode::kernels
