// The standard normal distribution, for GELU and its gradient.

// Highway includes this once for each target, so the guard toggles.
#if defined(LODE_OPS_SIMD_NORMAL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LODE_OPS_SIMD_NORMAL_INL_H_
#undef LODE_OPS_SIMD_NORMAL_INL_H_
#else
#define LODE_OPS_SIMD_NORMAL_INL_H_
#endif

#include "ops/simd/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {

HWY_INLINE Vec Bell(Vec x) { return ExpOfNegative(x * x * Splat(-0.5F)); }

// The tail is Abramowitz and Stegun's 26.2.17.
HWY_INLINE Vec NormalDistribution(Vec x) {
  const Vec t = Splat(1) / hn::MulAdd(hn::Abs(x), Splat(0.2316419F), Splat(1));
  Vec series = hn::MulAdd(t, Splat(0.530702714F), Splat(-0.726576013F));
  series = hn::MulAdd(series, t, Splat(0.710706871F));
  series = hn::MulAdd(series, t, Splat(-0.142248368F));
  series = hn::MulAdd(series, t, Splat(0.127414796F));
  const Vec tail = series * t * Bell(x);
  return hn::IfThenElse(x < Splat(0), tail, Splat(1) - tail);
}

// The approximation by tanh is the sigmoid of x (kGeluLinear + kGeluCubic x^2).
constexpr float kGeluLinear = 1.59576912F;  // 2 sqrt(2 / pi)
constexpr float kGeluCubic = kGeluLinear * 0.044715F;

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
