// The functors of the unary ops, shared by the CPU and CUDA kernels.
#pragma once

#include <cmath>
#include <concepts>
#include <numbers>

#include "framework/op/convert.h"
#include "ops/elementwise/args.h"
#include "ops/elementwise/kernels/scalar.h"
#include "ops/elementwise/kernels/special.h"

namespace lode::kernels {

// A functor for the element types that meet `Types`, and one for floats.
#define LODE_UNARY_OF(Types, kind) \
  template <Types T>               \
  LODE_HOST_DEVICE T Apply(Is<UnaryKind::kind>, T x, [[maybe_unused]] const UnaryAttrs& attrs)
#define LODE_UNARY(kind) LODE_UNARY_OF(Real, kind)

// The derivative in terms of the input x or of the result y, whichever the schema says that
// `backward` reads. At a corner it is Paddle's.
#define LODE_DERIVATIVE_AT_X(kind)                           \
  template <Real T>                                          \
  LODE_HOST_DEVICE T DerivativeAtX(Is<UnaryKind::kind>, T x, \
                                   [[maybe_unused]] const UnaryAttrs& attrs)
#define LODE_DERIVATIVE_AT_Y(kind)                           \
  template <Real T>                                          \
  LODE_HOST_DEVICE T DerivativeAtY(Is<UnaryKind::kind>, T y, \
                                   [[maybe_unused]] const UnaryAttrs& attrs)

LODE_UNARY(kRelu) { return x < 0 ? 0 : x; }
LODE_DERIVATIVE_AT_Y(kRelu) { return y > 0; }
LODE_UNARY(kRelu6) { return Clamp<T>(x, 0, attrs.threshold); }
LODE_DERIVATIVE_AT_Y(kRelu6) { return y > 0 && y < attrs.threshold; }
LODE_UNARY(kBrelu) { return Clamp<T>(x, attrs.t_min, attrs.t_max); }
LODE_DERIVATIVE_AT_Y(kBrelu) { return y > attrs.t_min && y < attrs.t_max; }
LODE_UNARY(kLeakyRelu) { return x < 0 ? x * attrs.alpha : x; }
LODE_DERIVATIVE_AT_X(kLeakyRelu) { return x < 0 ? attrs.alpha : 1; }
LODE_UNARY(kThresholdedRelu) { return x <= attrs.threshold ? 0 : x; }
LODE_DERIVATIVE_AT_X(kThresholdedRelu) { return x > attrs.threshold; }
LODE_UNARY(kElu) { return x > 0 ? x : attrs.alpha * std::expm1(x); }
LODE_DERIVATIVE_AT_X(kElu) { return x > 0 ? 1 : attrs.alpha * std::exp(x); }
LODE_UNARY(kCelu) { return x > 0 ? x : attrs.alpha * std::expm1(x / attrs.alpha); }
LODE_DERIVATIVE_AT_X(kCelu) { return x > 0 ? 1 : std::exp(x / attrs.alpha); }
LODE_UNARY(kSelu) { return attrs.scale * (x > 0 ? x : attrs.alpha * std::expm1(x)); }
LODE_DERIVATIVE_AT_X(kSelu) { return attrs.scale * (x > 0 ? 1 : attrs.alpha * std::exp(x)); }
LODE_UNARY(kSigmoid) { return Logistic(x); }
LODE_DERIVATIVE_AT_Y(kSigmoid) { return y * (1 - y); }
LODE_UNARY(kLogsigmoid) { return -LogOnePlusExp(-x); }
LODE_DERIVATIVE_AT_X(kLogsigmoid) { return Logistic(-x); }
LODE_UNARY(kHardSigmoid) { return Clamp<T>(Times<T>(attrs.slope, x) + attrs.offset, 0, 1); }
LODE_DERIVATIVE_AT_Y(kHardSigmoid) { return y > T{0} && y < T{1} ? attrs.slope : 0; }
LODE_UNARY(kSwish) { return x * Logistic(attrs.beta * x); }
LODE_DERIVATIVE_AT_X(kSwish) { return GatedDerivative<T>(x, attrs.beta * x, attrs.beta); }
LODE_UNARY(kSilu) { return x * Logistic(x); }
LODE_DERIVATIVE_AT_X(kSilu) { return GatedDerivative<T>(x, x, 1); }
LODE_UNARY(kHardSwish) { return x * Clamp<T>(x + attrs.offset, 0, attrs.threshold) / attrs.scale; }
LODE_DERIVATIVE_AT_X(kHardSwish) {
  const T ramp = x + attrs.offset;
  return (ramp <= 0 ? 0 : ramp < attrs.threshold ? ramp + x : attrs.threshold) / attrs.scale;
}
LODE_UNARY(kGelu) { return attrs.approximate ? GeluByTanh(x) : GeluByErf(x); }
LODE_DERIVATIVE_AT_X(kGelu) {
  return attrs.approximate ? GeluByTanhDerivative(x) : GeluByErfDerivative(x);
}
LODE_UNARY(kSoftplus) {
  return attrs.beta * x > attrs.threshold ? x : LogOnePlusExp(attrs.beta * x) / attrs.beta;
}
LODE_DERIVATIVE_AT_X(kSoftplus) {
  return attrs.beta * x > attrs.threshold ? 1 : Logistic(attrs.beta * x);
}
LODE_UNARY(kSoftRelu) { return LogOnePlusExp(Clamp<T>(x, -attrs.threshold, attrs.threshold)); }
LODE_DERIVATIVE_AT_X(kSoftRelu) { return std::abs(x) < attrs.threshold ? Logistic(x) : 0; }
LODE_UNARY(kMish) { return x * std::tanh(x > attrs.threshold ? x : LogOnePlusExp(x)); }
LODE_DERIVATIVE_AT_X(kMish) {
  const bool linear = x > attrs.threshold;
  const T gate = std::tanh(linear ? x : LogOnePlusExp(x));
  return gate + x * (1 - gate * gate) * (linear ? 1 : Logistic(x));
}
LODE_UNARY(kSoftsign) { return x / (1 + std::abs(x)); }
LODE_DERIVATIVE_AT_X(kSoftsign) { return 1 / Square(1 + std::abs(x)); }
LODE_UNARY(kSoftshrink) { return x - Clamp<T>(x, -attrs.lambda, attrs.lambda); }
LODE_DERIVATIVE_AT_X(kSoftshrink) { return std::abs(x) > attrs.lambda; }
LODE_UNARY(kHardShrink) { return std::abs(x) <= attrs.threshold ? 0 : x; }
LODE_DERIVATIVE_AT_X(kHardShrink) { return std::abs(x) > attrs.threshold; }
LODE_UNARY(kTanhShrink) { return x - std::tanh(x); }
LODE_DERIVATIVE_AT_X(kTanhShrink) { return Square(std::tanh(x)); }
LODE_UNARY(kTanh) { return std::tanh(x); }
LODE_DERIVATIVE_AT_Y(kTanh) { return 1 - y * y; }
LODE_UNARY(kStanh) { return attrs.scale_b * std::tanh(attrs.scale_a * x); }
LODE_DERIVATIVE_AT_X(kStanh) {
  return (1 - Square(std::tanh(attrs.scale_a * x))) * attrs.scale_a * attrs.scale_b;
}

LODE_UNARY(kExp) { return std::exp(x); }
LODE_DERIVATIVE_AT_Y(kExp) { return y; }
LODE_UNARY(kExpm1) { return std::expm1(x); }
LODE_DERIVATIVE_AT_Y(kExpm1) { return y + 1; }
LODE_UNARY(kLog) { return std::log(x); }
LODE_DERIVATIVE_AT_X(kLog) { return 1 / x; }
LODE_UNARY(kLog1p) { return std::log1p(x); }
LODE_DERIVATIVE_AT_X(kLog1p) { return 1 / (1 + x); }
LODE_UNARY(kLog2) { return std::log2(x); }
LODE_DERIVATIVE_AT_X(kLog2) { return std::numbers::log2e_v<T> / x; }
LODE_UNARY(kLog10) { return std::log10(x); }
LODE_DERIVATIVE_AT_X(kLog10) { return std::numbers::log10e_v<T> / x; }
LODE_UNARY(kLogit) {
  const T p = attrs.eps == 0 ? x : Clamp<T>(x, attrs.eps, T{1} - attrs.eps);
  return std::log(p / (1 - p));
}
LODE_DERIVATIVE_AT_X(kLogit) {
  const bool clipped = attrs.eps != 0 && (x < attrs.eps || x > T{1} - attrs.eps);
  return clipped ? 0 : 1 / (x * (1 - x));
}
LODE_UNARY(kSqrt) { return std::sqrt(x); }
LODE_DERIVATIVE_AT_Y(kSqrt) { return 1 / (2 * y); }
LODE_UNARY(kRsqrt) { return 1 / std::sqrt(x); }
LODE_DERIVATIVE_AT_Y(kRsqrt) { return -y * y * y / 2; }
LODE_UNARY(kReciprocal) { return 1 / x; }
LODE_DERIVATIVE_AT_Y(kReciprocal) { return -y * y; }
LODE_UNARY(kErf) { return std::erf(x); }
LODE_DERIVATIVE_AT_X(kErf) { return 2 * std::numbers::inv_sqrtpi_v<T> * std::exp(-x * x); }
LODE_UNARY(kErfinv) { return static_cast<T>(InverseErf(x)); }
LODE_DERIVATIVE_AT_Y(kErfinv) { return std::exp(y * y) / (2 * std::numbers::inv_sqrtpi_v<T>); }
LODE_UNARY(kLgamma) { return static_cast<T>(LogGamma(x)); }
LODE_DERIVATIVE_AT_X(kLgamma) { return static_cast<T>(DigammaOf(x)); }
LODE_UNARY(kDigamma) { return static_cast<T>(DigammaOf(x)); }
LODE_DERIVATIVE_AT_X(kDigamma) { return static_cast<T>(TrigammaOf(x)); }
LODE_UNARY(kSin) { return std::sin(x); }
LODE_DERIVATIVE_AT_X(kSin) { return std::cos(x); }
LODE_UNARY(kCos) { return std::cos(x); }
LODE_DERIVATIVE_AT_X(kCos) { return -std::sin(x); }
LODE_UNARY(kTan) { return std::tan(x); }
LODE_DERIVATIVE_AT_X(kTan) { return 1 / Square(std::cos(x)); }
LODE_UNARY(kAsin) { return std::asin(x); }
LODE_DERIVATIVE_AT_X(kAsin) { return 1 / std::sqrt(1 - x * x); }
LODE_UNARY(kAcos) { return std::acos(x); }
LODE_DERIVATIVE_AT_X(kAcos) { return -1 / std::sqrt(1 - x * x); }
LODE_UNARY(kAtan) { return std::atan(x); }
LODE_DERIVATIVE_AT_X(kAtan) { return 1 / (1 + x * x); }
LODE_UNARY(kSinh) { return std::sinh(x); }
LODE_DERIVATIVE_AT_X(kSinh) { return std::cosh(x); }
LODE_UNARY(kCosh) { return std::cosh(x); }
LODE_DERIVATIVE_AT_X(kCosh) { return std::sinh(x); }
LODE_UNARY(kAsinh) { return std::asinh(x); }
LODE_DERIVATIVE_AT_X(kAsinh) { return 1 / std::sqrt(x * x + 1); }
LODE_UNARY(kAcosh) { return std::acosh(x); }
LODE_DERIVATIVE_AT_X(kAcosh) { return 1 / std::sqrt(x * x - 1); }
LODE_UNARY(kAtanh) { return std::atanh(x); }
LODE_DERIVATIVE_AT_X(kAtanh) { return 1 / (1 - x * x); }
LODE_UNARY(kFloor) { return std::floor(x); }
LODE_UNARY(kCeil) { return std::ceil(x); }
LODE_UNARY(kTrunc) { return std::trunc(x); }
LODE_UNARY_OF(std::signed_integral, kTrunc) { return x; }
LODE_UNARY(kRound) { return std::round(x); }

LODE_UNARY_OF(Number, kAbs) { return x <= 0 ? Plus<T>(Negative(x), 0) : x; }  // Never -0.
LODE_DERIVATIVE_AT_X(kAbs) { return Sign(x); }
LODE_UNARY_OF(Number, kSign) { return Sign(x); }
LODE_UNARY_OF(Number, kSquare) { return Times(x, x); }
LODE_DERIVATIVE_AT_X(kSquare) { return 2 * x; }
LODE_UNARY_OF(Number, kPow) { return Power(x, ConvertTo<T>(attrs.factor)); }
LODE_DERIVATIVE_AT_X(kPow) { return PowerDerivative<T>(x, attrs.factor); }
LODE_UNARY_OF(std::integral, kBitwiseNot) { return x ^ static_cast<T>(-1); }

#define LODE_PREDICATE(kind) \
  template <class T>         \
  LODE_HOST_DEVICE bool Apply(Is<PredicateKind::kind>, T x, const PredicateAttrs&)

LODE_PREDICATE(kLogicalNot) { return x == 0; }
LODE_PREDICATE(kIsNan) { return IsNaN(x); }
LODE_PREDICATE(kIsInf) { return std::isinf(static_cast<double>(x)); }
LODE_PREDICATE(kIsFinite) { return std::isfinite(static_cast<double>(x)); }

#undef LODE_PREDICATE
#undef LODE_DERIVATIVE_AT_X
#undef LODE_DERIVATIVE_AT_Y
#undef LODE_UNARY
#undef LODE_UNARY_OF

template <class Kind, class T, class Attrs>
concept HasUnaryFunctor = requires(Kind kind, T x, Attrs attrs) {
  Apply(kind, x, attrs);
};

template <class Kind>
concept HasDerivativeAtX = requires(Kind kind, UnaryAttrs attrs) {
  DerivativeAtX(kind, 0.0, attrs);
};
template <class Kind>
concept HasDerivativeAtY = requires(Kind kind, UnaryAttrs attrs) {
  DerivativeAtY(kind, 0.0, attrs);
};

// Writes one element of the input's gradient.
template <class Kind, class T>
struct UnaryChain {
  explicit UnaryChain(const UnaryBackwardArgs& op)
      : at((HasDerivativeAtY<Kind> ? op.out : op.x).template as<T>()),
        d_out(op.d_out.as<T>()),
        d_x(op.d_x->as<T>()),
        attrs(op.attrs) {}

  LODE_HOST_DEVICE void operator()(int64_t i) const {
    if constexpr (HasDerivativeAtY<Kind>) {
      d_x[i] = Chain(d_out[i], DerivativeAtY(Kind{}, at[i], attrs));
    } else {
      d_x[i] = Chain(d_out[i], DerivativeAtX(Kind{}, at[i], attrs));
    }
  }

  const T* at;
  const T* d_out;
  T* d_x;
  UnaryAttrs attrs;
};

}  // namespace lode::kernels
