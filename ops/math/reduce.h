// Which elements a reduction gathers and how it joins them, for the CPU and CUDA kernels.
#pragma once

#include <cstdint>
#include <limits>

#include "absl/types/span.h"
#include "ops/math/args.h"
#include "ops/math/scalar.h"

namespace lode::kernels {

// Some axes of a dense tensor, innermost first, with neighbours joined.
struct StridedAxes {
  void Add(int64_t size, int64_t stride);

  // Where the element numbered `index` among these axes lies.
  LODE_HOST_DEVICE int64_t Offset(int64_t index) const {
    int64_t offset = 0;
    int axis = 0;
    for (; axis + 1 < rank; ++axis) {
      offset += index % sizes[axis] * strides[axis];
      index /= sizes[axis];
    }
    return offset + index * strides[axis];
  }

  int64_t count = 1;
  int rank = 0;
  int64_t sizes[Shape::kMaxRank] = {1};
  int64_t strides[Shape::kMaxRank] = {1};
};

// Result i gathers the elements at kept.Offset(i) + reduced.Offset(j).
struct ReduceLayout {
  // `axes` have passed inference. With `all`, or with no axes, every axis is reduced.
  ReduceLayout(const Shape& shape, absl::Span<const int64_t> axes, bool all);

  StridedAxes kept;
  StridedAxes reduced;
};

// The plain kernels add floats up in double.
template <class T>
using Accumulator = std::conditional_t<Real<T>, double, T>;

template <class T>
LODE_HOST_DEVICE T Join(ReduceKind kind, T a, T b) {
  if (kind == ReduceKind::kReduceSum || kind == ReduceKind::kReduceMean) return Plus(a, b);
  if (kind == ReduceKind::kReduceProd || kind == ReduceKind::kReduceAll) return Times(a, b);
  return kind == ReduceKind::kReduceMin ? Minimum(a, b) : Maximum(a, b);
}

// The value that Join leaves the other unchanged by.
template <class T>
T JoinIdentity(ReduceKind kind) {
  using Limits = std::numeric_limits<T>;
  if (kind == ReduceKind::kReduceMin) return Real<T> ? Limits::infinity() : Limits::max();
  if (kind != ReduceKind::kReduceMax) {
    return kind == ReduceKind::kReduceProd || kind == ReduceKind::kReduceAll;
  }
  if constexpr (Real<T>) return -Limits::infinity();
  return Limits::lowest();
}

}  // namespace lode::kernels
