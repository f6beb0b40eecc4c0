// The functors of the binary ops, shared by the CPU and CUDA kernels.
#pragma once

#include <cmath>
#include <concepts>
#include <optional>

#include "ops/elementwise/args.h"
#include "ops/elementwise/kernels/broadcast.h"
#include "ops/elementwise/kernels/pair_gradients.h"
#include "ops/elementwise/kernels/scalar.h"

namespace lode::kernels {

// A functor for the element types that meet `Types`.
#define LODE_BINARY(Types, kind) \
  template <Types T>             \
  LODE_HOST_DEVICE T Apply(Is<BinaryKind::kind>, T x, T y)

LODE_BINARY(class, kElementwiseAdd) { return Plus(x, y); }
LODE_BINARY(Number, kElementwiseSub) { return Plus(x, Negative(y)); }
LODE_BINARY(class, kElementwiseMul) { return Times(x, y); }
LODE_BINARY(Number, kElementwiseMax) { return Maximum(x, y); }
LODE_BINARY(Number, kElementwiseMin) { return Minimum(x, y); }
LODE_BINARY(Number, kElementwiseFmax) { return x > y || IsNaN(y) ? x : y; }
LODE_BINARY(Number, kElementwiseFmin) { return x < y || IsNaN(y) ? x : y; }
LODE_BINARY(Number, kElementwisePow) { return Power(x, y); }
LODE_BINARY(Number, kElementwiseHeaviside) { return x == 0 || IsNaN(x) ? Plus(x, y) : x > 0; }
LODE_BINARY(std::integral, kBitwiseAnd) { return x & y; }
LODE_BINARY(std::integral, kBitwiseOr) { return x | y; }
LODE_BINARY(std::integral, kBitwiseXor) { return x ^ y; }

LODE_BINARY(Real, kElementwiseDiv) { return x / y; }
LODE_BINARY(Real, kElementwiseFloordiv) {
  // Not floor(x / y), which would round first: 1 holds 0.1f only nine times.
  const T rest = std::fmod(x, y);
  if (IsNaN(rest)) return x / y;
  return std::round((x - rest) / y) - (rest != 0 && (rest < 0) != (y < 0));
}
LODE_BINARY(Real, kElementwiseMod) {
  const T rest = std::fmod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

// Kernels refuse a divisor of 0 first. The lowest integer over -1 would trap.
LODE_BINARY(std::signed_integral, kElementwiseDiv) { return y == -1 ? Negative(x) : x / y; }
LODE_BINARY(std::signed_integral, kElementwiseFloordiv) {
  return y == -1 ? Negative(x) : x / y - (x % y != 0 && (x < 0) != (y < 0));
}
LODE_BINARY(std::signed_integral, kElementwiseMod) {
  const T rest = y == -1 ? 0 : x % y;
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

// The derivatives by x and by y. At a tie they are Paddle's.
#define LODE_BINARY_DERIVATIVES(kind)                                                       \
  template <Real T>                                                                         \
  LODE_HOST_DEVICE Derivatives<T> DerivativesAt(Is<BinaryKind::kind>, [[maybe_unused]] T x, \
                                                [[maybe_unused]] T y)

// Of a function that gives either x or y.
template <class T>
LODE_HOST_DEVICE Derivatives<T> DerivativesOfChoice(bool gives_x) {
  return {static_cast<T>(gives_x), static_cast<T>(!gives_x)};
}

LODE_BINARY_DERIVATIVES(kElementwiseAdd) { return {1, 1}; }
LODE_BINARY_DERIVATIVES(kElementwiseSub) { return {1, -1}; }
LODE_BINARY_DERIVATIVES(kElementwiseMul) { return {y, x}; }
LODE_BINARY_DERIVATIVES(kElementwiseDiv) { return {1 / y, -x / y / y}; }
LODE_BINARY_DERIVATIVES(kElementwiseMod) {
  return {1, -Apply(Is<BinaryKind::kElementwiseFloordiv>{}, x, y)};
}
LODE_BINARY_DERIVATIVES(kElementwiseMax) { return DerivativesOfChoice<T>(x > y); }
LODE_BINARY_DERIVATIVES(kElementwiseMin) { return DerivativesOfChoice<T>(x < y); }
LODE_BINARY_DERIVATIVES(kElementwiseFmax) { return DerivativesOfChoice<T>(x >= y || IsNaN(y)); }
LODE_BINARY_DERIVATIVES(kElementwiseFmin) { return DerivativesOfChoice<T>(x <= y || IsNaN(y)); }
LODE_BINARY_DERIVATIVES(kElementwiseHeaviside) { return {0, static_cast<T>(x == 0)}; }
LODE_BINARY_DERIVATIVES(kElementwisePow) {
  return {PowerDerivative(x, y), x == 0 ? 0 : Power(x, y) * std::log(x)};
}

#define LODE_COMPARE(kind) \
  template <class T>       \
  LODE_HOST_DEVICE bool Apply(Is<CompareKind::kind>, T x, T y)

LODE_COMPARE(kEqual) {
  if constexpr (Real<T>) {
    return x == y || std::abs(x - y) < static_cast<T>(1e-8);
  } else {
    return x == y;
  }
}
LODE_COMPARE(kNotEqual) { return !Apply(Is<CompareKind::kEqual>{}, x, y); }
LODE_COMPARE(kLessThan) { return x < y; }
LODE_COMPARE(kLessEqual) { return x <= y; }
LODE_COMPARE(kGreaterThan) { return x > y; }
LODE_COMPARE(kGreaterEqual) { return x >= y; }
LODE_COMPARE(kLogicalAnd) { return x != 0 && y != 0; }
LODE_COMPARE(kLogicalOr) { return x != 0 || y != 0; }
LODE_COMPARE(kLogicalXor) { return (x != 0) != (y != 0); }

#undef LODE_COMPARE
#undef LODE_BINARY_DERIVATIVES
#undef LODE_BINARY

template <class Kind, class T>
concept HasBinaryFunctor = requires(Kind kind, T x) {
  Apply(kind, x, x);
};

template <class Kind>
concept HasBinaryDerivatives = requires(Kind kind) {
  DerivativesAt(kind, 0.0, 0.0);
};

template <class Kind>
struct BinaryDerivatives {
  template <class T>
  LODE_HOST_DEVICE Derivatives<T> operator()(T x, T y) const {
    return DerivativesAt(Kind{}, x, y);
  }
};

struct PreluDerivatives {
  template <class T>
  LODE_HOST_DEVICE Derivatives<T> operator()(T x, T alpha) const {
    return x > 0 ? Derivatives<T>{1, 0} : Derivatives<T>{alpha, x};
  }
};

LODE_HOST_DEVICE constexpr bool IsDivision(CompareKind /*kind*/) { return false; }
LODE_HOST_DEVICE constexpr bool IsDivision(BinaryKind kind) {
  return kind == BinaryKind::kElementwiseDiv || kind == BinaryKind::kElementwiseFloordiv ||
         kind == BinaryKind::kElementwiseMod;
}

// The error for element `position` of Y. Its form is that of cuda::DescribeFault.
inline absl::Status DivisionByZero(int64_t /*value*/, int64_t position, int64_t /*limit*/) {
  return Invalid("element ", position, " of Y is 0, and integers cannot be divided by 0");
}

// The vector kernels' name for an op, if they have it.
std::optional<simd::Arithmetic> ArithmeticOf(BinaryKind kind);

// How X and the slopes of a prelu pair up.
Broadcast PreluLayout(const PreluArgs& op);

PairGradients GradientsOf(const BinaryBackwardArgs& op);
PairGradients GradientsOf(const PreluBackwardArgs& op);

}  // namespace lode::kernels
