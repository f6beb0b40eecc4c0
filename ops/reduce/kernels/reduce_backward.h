// The gradients of reductions, for the CPU and CUDA kernels. Each functor writes the gradient of
// element `i` of X, which went into the result at `at.y`.
#pragma once

#include <cmath>

#include "ops/elementwise/kernels/broadcast.h"
#include "ops/reduce/kernels/reduce.h"

namespace lode::kernels {

// Pairs each element of `x` with its result.
inline Broadcast SpreadOver(const Operand& x, absl::Span<const int64_t> axes, bool all) {
  return {x.shape, ReducedShape(x.shape, axes, all)};
}

// For sums and means.
template <class T>
struct EvenChain {
  LODE_HOST_DEVICE void operator()(int64_t i, Broadcast::Offsets at) const {
    d_x[i] = d_out[at.y] * factor;
  }

  T factor;
  const T* d_out;
  T* d_x;
};

// What the gradient of one element needs to know of the others that make up its result.
template <class T>
struct Tally {
  T special;  // How many tie for an extreme, or for a product how many are zero.
  T product;  // Of the rest.
};

inline bool NeedsTallies(ReduceKind kind) {
  return kind == ReduceKind::kReduceProd || kind == ReduceKind::kReduceAmax ||
         kind == ReduceKind::kReduceAmin;
}

// For products and extremes.
template <class T>
struct UnevenChain {
  explicit UnevenChain(const ReduceBackwardArgs& op)
      : is_product(op.attrs.kind == ReduceKind::kReduceProd),
        x(op.x.as<T>()),
        out(op.out.as<T>()),
        d_out(op.d_out.as<T>()),
        d_x(op.d_x->as<T>()),
        tallies(NeedsTallies(op.attrs.kind) ? op.scratch.Take<Tally<T>>(op.out.numel()) : nullptr) {
  }

  // To be called for each result first, if there are tallies.
  template <class Members, class Total = typename Members::Total>
  LODE_HOST_DEVICE void Count(const ReduceLayout& layout, int64_t index,
                              const Members& team) const {
    const T special = is_product ? 0 : out[index];
    const auto count = [&](Total sum, T value) { return sum + (value == special); };
    const auto multiply = [&](Total product, T value) {
      return value == 0 ? product : product * value;
    };
    const Total found = team.Sum(Fold(layout, x, index, team, Total{0}, count));
    const Total rest =
        is_product ? team.Product(Fold(layout, x, index, team, Total{1}, multiply)) : 1;
    if (team.member == 0) tallies[index] = {static_cast<T>(found), static_cast<T>(rest)};
  }

  LODE_HOST_DEVICE void operator()(int64_t i, Broadcast::Offsets at) const {
    const Tally<T> tally = tallies != nullptr ? tallies[at.y] : Tally<T>{1, 1};
    if (!is_product) {
      d_x[i] = x[i] == out[at.y] ? d_out[at.y] / tally.special : 0;
    } else if (const bool is_zero = x[i] == 0; tally.special > is_zero) {
      d_x[i] = 0;
    } else {
      d_x[i] = d_out[at.y] * (is_zero ? tally.product : tally.product / x[i]);
    }
  }

  bool is_product;
  const T* x;
  const T* out;
  const T* d_out;
  T* d_x;
  Tally<T>* tallies;
};

// For a reduction whose derivative is a function of an element and of its result.
template <class T, class Function>
struct DerivativeChain {
  template <class Args>
  DerivativeChain(const Args& op, Function function)
      : slope(function),
        x(op.x.template as<T>()),
        out(op.out.template as<T>()),
        d_out(op.d_out.template as<T>()),
        d_x(op.d_x->template as<T>()) {}

  LODE_HOST_DEVICE void operator()(int64_t i, Broadcast::Offsets at) const {
    d_x[i] = Chain(d_out[at.y], slope(x[i], out[at.y]));
  }

  Function slope;
  const T* x;
  const T* out;
  const T* d_out;
  T* d_x;
};

struct NormDerivative {
  template <class T>
  LODE_HOST_DEVICE T operator()(T x, T norm) const {
    if (order == 0 || x == 0 || norm == 0) return 0;
    if (std::isinf(order)) return std::abs(x) == norm ? Sign(x) : 0;
    return order == 2 ? x / norm : Sign(x) * std::pow(std::abs(x) / norm, T{order} - 1);
  }

  float order;
};

struct LogsumexpDerivative {
  template <class T>
  LODE_HOST_DEVICE T operator()(T x, T result) const {
    return x == -INFINITY ? 0 : std::exp(x - result);
  }
};

}  // namespace lode::kernels
