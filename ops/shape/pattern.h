// What the CPU and CUDA kernels of the ops in pattern.textproto share.
#pragma once

#include <cstdint>

#include "ops/shape/args.h"

namespace lode::kernels {

// Element `i` of a range. Only the product can overflow, and it wraps back.
template <class T>
LODE_HOST_DEVICE T RangeElement(T start, T step, int64_t i) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  return static_cast<T>(static_cast<Wide>(start) + static_cast<Wide>(step) * static_cast<Wide>(i));
}

LODE_HOST_DEVICE inline bool InTriangle(const TrilTriuAttrs& attrs, int64_t row, int64_t column) {
  return attrs.lower ? column - row <= attrs.diagonal : column - row >= attrs.diagonal;
}

absl::Status DescribeBadOneHotId(int64_t id, int64_t position, int64_t depth);

}  // namespace lode::kernels
