// The inner loop of the gradients that accumulate.
#pragma once

#include <cstdint>
#include <type_traits>

#include "ops/simd/arrays/elementwise.h"

namespace lode::kernels {

template <class T>
void AddRun(T* sums, const T* terms, int64_t count) {
  if constexpr (std::is_same_v<T, float>) {
    if (count >= 16)
      return simd::CombineRows(simd::Arithmetic::kAdd, {sums}, {terms}, sums, 1, count);
  }
  for (int64_t i = 0; i < count; ++i) sums[i] += terms[i];
}

}  // namespace lode::kernels
