// The functors of the unary ops, shared by the CPU and CUDA kernels.
#pragma once

#include <cmath>
#include <concepts>

#include "framework/op/convert.h"
#include "ops/math/args.h"
#include "ops/math/scalar.h"

namespace lode::kernels {

// A functor for the element types that meet `Types`, and one for floats.
#define LODE_UNARY_OF(Types, kind) \
  template <Types T>               \
  LODE_HOST_DEVICE T Apply(Is<UnaryKind::kind>, T x, [[maybe_unused]] const UnaryAttrs& attrs)
#define LODE_UNARY(kind) LODE_UNARY_OF(Real, kind)

LODE_UNARY(kRelu) { return x < 0 ? 0 : x; }
LODE_UNARY(kRelu6) { return Clamp<T>(x, 0, attrs.threshold); }
LODE_UNARY(kBrelu) { return Clamp<T>(x, attrs.t_min, attrs.t_max); }
LODE_UNARY(kLeakyRelu) { return x < 0 ? x * attrs.alpha : x; }
LODE_UNARY(kThresholdedRelu) { return x <= attrs.threshold ? 0 : x; }
LODE_UNARY(kElu) { return x > 0 ? x : attrs.alpha * std::expm1(x); }
LODE_UNARY(kCelu) { return x > 0 ? x : attrs.alpha * std::expm1(x / attrs.alpha); }
LODE_UNARY(kSelu) { return attrs.scale * (x > 0 ? x : attrs.alpha * std::expm1(x)); }
LODE_UNARY(kSigmoid) { return Logistic(x); }
LODE_UNARY(kLogsigmoid) { return -LogOnePlusExp(-x); }
LODE_UNARY(kHardSigmoid) { return Clamp<T>(attrs.slope * x + attrs.offset, 0, 1); }
LODE_UNARY(kSwish) { return x * Logistic(attrs.beta * x); }
LODE_UNARY(kSilu) { return x * Logistic(x); }
LODE_UNARY(kHardSwish) { return x * Clamp<T>(x + attrs.offset, 0, attrs.threshold) / attrs.scale; }
LODE_UNARY(kGelu) { return attrs.approximate ? GeluByTanh(x) : GeluByErf(x); }
LODE_UNARY(kSoftplus) {
  return attrs.beta * x > attrs.threshold ? x : LogOnePlusExp(attrs.beta * x) / attrs.beta;
}
LODE_UNARY(kSoftRelu) { return LogOnePlusExp(Clamp<T>(x, -attrs.threshold, attrs.threshold)); }
LODE_UNARY(kMish) { return x * std::tanh(x > attrs.threshold ? x : LogOnePlusExp(x)); }
LODE_UNARY(kSoftsign) { return x / (1 + std::abs(x)); }
LODE_UNARY(kSoftshrink) { return x - Clamp<T>(x, -attrs.lambda, attrs.lambda); }
LODE_UNARY(kHardShrink) { return std::abs(x) <= attrs.threshold ? 0 : x; }
LODE_UNARY(kTanhShrink) { return x - std::tanh(x); }
LODE_UNARY(kTanh) { return std::tanh(x); }
LODE_UNARY(kStanh) { return attrs.scale_b * std::tanh(attrs.scale_a * x); }

LODE_UNARY(kExp) { return std::exp(x); }
LODE_UNARY(kExpm1) { return std::expm1(x); }
LODE_UNARY(kLog) { return std::log(x); }
LODE_UNARY(kLog1p) { return std::log1p(x); }
LODE_UNARY(kLog2) { return std::log2(x); }
LODE_UNARY(kLog10) { return std::log10(x); }
LODE_UNARY(kLogit) {
  const T p = attrs.eps == 0 ? x : Clamp<T>(x, attrs.eps, T{1} - attrs.eps);
  return std::log(p / (1 - p));
}
LODE_UNARY(kSqrt) { return std::sqrt(x); }
LODE_UNARY(kRsqrt) { return 1 / std::sqrt(x); }
LODE_UNARY(kReciprocal) { return 1 / x; }
LODE_UNARY(kErf) { return std::erf(x); }
LODE_UNARY(kSin) { return std::sin(x); }
LODE_UNARY(kCos) { return std::cos(x); }
LODE_UNARY(kTan) { return std::tan(x); }
LODE_UNARY(kAsin) { return std::asin(x); }
LODE_UNARY(kAcos) { return std::acos(x); }
LODE_UNARY(kAtan) { return std::atan(x); }
LODE_UNARY(kSinh) { return std::sinh(x); }
LODE_UNARY(kCosh) { return std::cosh(x); }
LODE_UNARY(kAsinh) { return std::asinh(x); }
LODE_UNARY(kAcosh) { return std::acosh(x); }
LODE_UNARY(kAtanh) { return std::atanh(x); }
LODE_UNARY(kFloor) { return std::floor(x); }
LODE_UNARY(kCeil) { return std::ceil(x); }
LODE_UNARY(kTrunc) { return std::trunc(x); }
LODE_UNARY(kRound) { return std::round(x); }

LODE_UNARY_OF(Number, kAbs) { return x <= 0 ? Plus<T>(Negative(x), 0) : x; }  // Never -0.
LODE_UNARY_OF(Number, kSign) { return (x > 0) - (x < 0); }
LODE_UNARY_OF(Number, kSquare) { return Times(x, x); }
LODE_UNARY_OF(Number, kPow) { return Power(x, ConvertTo<T>(attrs.factor)); }
LODE_UNARY_OF(std::integral, kBitwiseNot) { return x ^ static_cast<T>(-1); }

#define LODE_PREDICATE(kind) \
  template <class T>         \
  LODE_HOST_DEVICE bool Apply(Is<PredicateKind::kind>, T x, const PredicateAttrs&)

LODE_PREDICATE(kLogicalNot) { return x == 0; }
LODE_PREDICATE(kIsNan) { return IsNaN(x); }
LODE_PREDICATE(kIsInf) { return std::isinf(static_cast<double>(x)); }
LODE_PREDICATE(kIsFinite) { return std::isfinite(static_cast<double>(x)); }

#undef LODE_PREDICATE
#undef LODE_UNARY
#undef LODE_UNARY_OF

template <class Kind, class T, class Attrs>
concept HasUnaryFunctor = requires(Kind kind, T x, Attrs attrs) {
  Apply(kind, x, attrs);
};

}  // namespace lode::kernels
