// Arithmetic on single numbers that is defined for every value, on the CPU and the GPU alike.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "framework/op/kernel.h"

namespace lode::kernels {

template <class T>
concept Real = std::floating_point<T>;
template <class T>
concept Number = Real<T> || std::signed_integral<T>;

// VisitNumber for ops that take bool too.
template <class Visitor>
decltype(auto) VisitNumberOrBool(DType dtype, Visitor&& visit) {
  return dtype == DType::kBool ? visit(bool{}) : VisitNumber(dtype, visit);
}

inline absl::Status MissingFunctor() {
  return absl::InternalError("the schema allows a dtype or a gradient that has no functor");
}

// The same bits in a type whose overflow wraps.
template <class T>
LODE_HOST_DEVICE auto Wrapping(T x) {
  if constexpr (std::signed_integral<T>) {
    return static_cast<std::make_unsigned_t<T>>(x);
  } else {
    return x;
  }
}

template <class T>
LODE_HOST_DEVICE T Plus(T x, T y) {
  return static_cast<T>(Wrapping(x) + Wrapping(y));
}

// The product is rounded even where a sum follows, which nvcc would otherwise fuse with it.
template <class T>
LODE_HOST_DEVICE T Times(T x, T y) {
#ifdef __CUDA_ARCH__
  if constexpr (std::same_as<T, float>) return __fmul_rn(x, y);
#endif
  if constexpr (std::same_as<T, bool>) {
    return x && y;
  } else {
    return static_cast<T>(Wrapping(x) * Wrapping(y));
  }
}

template <Number T>
LODE_HOST_DEVICE T Negative(T x) {
  return static_cast<T>(-Wrapping(x));
}

template <class T>
LODE_HOST_DEVICE bool IsNaN(T x) {
  if constexpr (Real<T>) {
    return std::isnan(x);
  } else {
    return false;
  }
}

// These three pass a NaN on.
template <class T>
LODE_HOST_DEVICE T Maximum(T x, T y) {
  return x > y || IsNaN(x) ? x : y;
}

template <class T>
LODE_HOST_DEVICE T Minimum(T x, T y) {
  return x < y || IsNaN(x) ? x : y;
}

template <class T>
LODE_HOST_DEVICE T Clamp(T x, T low, T high) {
  return x < low ? low : (x > high ? high : x);
}

// The order of sorts and searches, in which NaN is the largest number.
template <class T>
LODE_HOST_DEVICE bool SortsBefore(T x, T y) {
  return x < y || (IsNaN(y) && !IsNaN(x));
}

// An integer to a negative power is truncated.
template <Number T>
LODE_HOST_DEVICE T Power(T base, T exponent) {
  if constexpr (Real<T>) {
    return exponent == 2 ? base * base : std::pow(base, exponent);
  } else {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    T result = 1;
    for (auto bits = Wrapping(exponent); bits != 0; bits >>= 1, base = Times(base, base)) {
      if ((bits & 1) != 0) result = Times(result, base);
    }
    return result;
  }
}

template <Real T>
LODE_HOST_DEVICE T Logistic(T x) {
  return 1 / (1 + std::exp(-x));
}

// log(1 + exp(x)), which does not overflow.
template <Real T>
LODE_HOST_DEVICE T LogOnePlusExp(T x) {
  return Maximum<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
}

template <Real T>
LODE_HOST_DEVICE T NormalDistribution(T x) {
  return std::erfc(x * static_cast<T>(-0.7071067811865476)) / 2;
}

template <Real T>
LODE_HOST_DEVICE T GeluByErf(T x) {
  return x * NormalDistribution(x);
}

inline constexpr double kGeluSteepness = 1.5957691216057308;  // 2 sqrt(2 / pi)
inline constexpr double kGeluCubic = 0.044715;

template <Real T>
LODE_HOST_DEVICE T GeluByTanh(T x) {
  return x *
         Logistic(static_cast<T>(kGeluSteepness) * (x + static_cast<T>(kGeluCubic) * x * x * x));
}

template <Real T>
LODE_HOST_DEVICE T Square(T x) {
  return x * x;
}

template <Number T>
LODE_HOST_DEVICE T Sign(T x) {
  return (x > 0) - (x < 0);
}

// The chain rule. Where a function is level, not even an infinite gradient passes.
template <Real T>
LODE_HOST_DEVICE T Chain(T gradient, T slope) {
  return slope == 0 ? 0 : gradient * slope;
}

// The derivatives of a function of two numbers.
template <class T>
struct Derivatives {
  T x;
  T y;
};

// The derivative by the base.
template <Real T>
LODE_HOST_DEVICE T PowerDerivative(T base, T exponent) {
  if (exponent == 0) return 0;
  return exponent * (exponent == 2 ? base : Power(base, exponent - 1));
}

// The derivative of x * Logistic(u), for a function u of x.
template <Real T>
LODE_HOST_DEVICE T GatedDerivative(T x, T u, T derivative_of_u) {
  const T gate = Logistic(u);
  return gate + x * gate * (1 - gate) * derivative_of_u;
}

template <Real T>
LODE_HOST_DEVICE T GeluByErfDerivative(T x) {
  constexpr T kDensityAtZero = 0.3989422804014327;
  return NormalDistribution(x) + x * kDensityAtZero * std::exp(-x * x / 2);
}

template <Real T>
LODE_HOST_DEVICE T GeluByTanhDerivative(T x) {
  constexpr T kSteepness = kGeluSteepness;
  const T bend = static_cast<T>(kGeluCubic) * x * x;
  return GatedDerivative(x, kSteepness * x * (1 + bend), kSteepness * (1 + 3 * bend));
}

}  // namespace lode::kernels
