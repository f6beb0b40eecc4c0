// What the CPU and CUDA kernels of range share.
#pragma once

#include <cstdint>

#include "ops/creation/args.h"

namespace lode::kernels {

// Element `i` of a range. Only the product can overflow, and it wraps back.
template <class T>
LODE_HOST_DEVICE T RangeElement(T start, T step, int64_t i) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  return static_cast<T>(static_cast<Wide>(start) + static_cast<Wide>(step) * static_cast<Wide>(i));
}

}  // namespace lode::kernels
