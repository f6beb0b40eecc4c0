// Which elements a reduction gathers and how it joins them, for the CPU and CUDA kernels.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "absl/types/span.h"
#include "ops/elementwise/kernels/scalar.h"
#include "ops/reduce/args.h"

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
  // Reduces `shape` along the axes on which `result`, of the same rank, has size 1.
  static ReduceLayout Onto(const Shape& result, const Shape& shape);

  StridedAxes kept;
  StridedAxes reduced;

 private:
  ReduceLayout() = default;
};

// The shape of the result if the reduced axes are kept.
Shape ReducedShape(const Shape& shape, absl::Span<const int64_t> axes, bool all);

ReduceLayout LayoutOf(const UnbroadcastArgs& op);

// Sums with the plain kernel, for an `x` of the dtype of `out`, and with the vector kernels.
void SumElements(const ReduceLayout& layout, const void* x, Operand& out);
void SumFloats(const ReduceLayout& layout, const float* x, Operand& out, Scratch& scratch);

LODE_HOST_DEVICE constexpr bool IsMaximum(ReduceKind kind) {
  return kind == ReduceKind::kReduceMax || kind == ReduceKind::kReduceAmax;
}
LODE_HOST_DEVICE constexpr bool IsMinimum(ReduceKind kind) {
  return kind == ReduceKind::kReduceMin || kind == ReduceKind::kReduceAmin;
}

// The plain kernels add floats up in double.
template <class T>
using Accumulator = std::conditional_t<Real<T>, double, T>;

template <class T>
LODE_HOST_DEVICE T Join(ReduceKind kind, T a, T b) {
  if (kind == ReduceKind::kReduceSum || kind == ReduceKind::kReduceMean) return Plus(a, b);
  if (kind == ReduceKind::kReduceProd || kind == ReduceKind::kReduceAll) return Times(a, b);
  return IsMinimum(kind) ? Minimum(a, b) : Maximum(a, b);
}

// The value that Join leaves the other unchanged by.
template <class T>
T JoinIdentity(ReduceKind kind) {
  using Limits = std::numeric_limits<T>;
  if (IsMinimum(kind)) return Real<T> ? Limits::infinity() : Limits::max();
  if (!IsMaximum(kind)) {
    return kind == ReduceKind::kReduceProd || kind == ReduceKind::kReduceAll;
  }
  if constexpr (Real<T>) return -Limits::infinity();
  return Limits::lowest();
}

// Joins the elements that make up result `index`, or a team member's share of them, into `total`.
template <class T, class Members, class Total, class Function>
LODE_HOST_DEVICE Total Fold(const ReduceLayout& layout, const T* x, int64_t index,
                            const Members& team, Total total, Function join) {
  const StridedAxes& reduced = layout.reduced;
  const int64_t start = layout.kept.Offset(index);
  for (int64_t first = 0; first < reduced.count; first += reduced.sizes[0]) {
    const T* run = x + start + reduced.Offset(first);
    for (int64_t i = team.member; i < reduced.sizes[0]; i += team.size)
      total = join(total, run[i * reduced.strides[0]]);
  }
  return total;
}

// These two write one result.
template <class T>
struct NormOf {
  explicit NormOf(const PNormArgs& op)
      : layout(op.x.shape, {op.attrs.axis}, op.attrs.asvector),
        order(op.attrs.porder),
        x(op.x.as<T>()),
        out(op.out.as<T>()) {}

  template <class Members, class Total = typename Members::Total>
  LODE_HOST_DEVICE void operator()(int64_t index, const Members& team) const {
    const Total p = order;
    Total norm = 0;
    if (std::isinf(p)) {  // The least size is the largest when they are negated.
      const auto larger = [&](Total most, Total value) {
        return Maximum(most, Sign(p) * std::abs(value));
      };
      norm = std::abs(team.Max(Fold(layout, x, index, team, p > 0 ? 0 : p, larger)));
    } else {
      const auto add = [&](Total sum, Total value) {
        return sum + (p == 0 ? value != 0 : Power(std::abs(value), p));
      };
      norm = team.Sum(Fold(layout, x, index, team, Total{0}, add));
      if (p != 0) norm = std::pow(norm, 1 / p);
    }
    if (team.member == 0) out[index] = norm;
  }

  ReduceLayout layout;
  float order;
  const T* x;
  T* out;
};

template <class T>
struct LogsumexpOf {
  explicit LogsumexpOf(const LogsumexpArgs& op)
      : layout(op.x.shape, op.attrs.axis, op.attrs.reduce_all),
        x(op.x.as<T>()),
        out(op.out.as<T>()) {}

  template <class Members, class Total = typename Members::Total>
  LODE_HOST_DEVICE void operator()(int64_t index, const Members& team) const {
    const auto larger = [](Total a, Total b) { return Maximum(a, b); };
    const Total most = team.Max(Fold(layout, x, index, team, Total{-INFINITY}, larger));
    const auto add = [&](Total sum, Total value) { return sum + std::exp(value - most); };
    const Total sum = team.Sum(Fold(layout, x, index, team, Total{0}, add));
    if (team.member == 0) out[index] = std::isinf(most) ? most : most + std::log(sum);
  }

  ReduceLayout layout;
  const T* x;
  T* out;
};

}  // namespace lode::kernels
