// The rule of arg_max and arg_min, shared by the CPU and CUDA kernels.
#pragma once

#include "ops/elementwise/kernels/scalar.h"

namespace lode::kernels {

// Whether a value takes the place of the best one that came before it.
template <class T>
LODE_HOST_DEVICE bool Beats(T value, T best, bool largest) {
  return !IsNaN(best) && (IsNaN(value) || (largest ? value > best : value < best));
}

}  // namespace lode::kernels
