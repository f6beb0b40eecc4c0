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

// A minimax quotient of polynomials, within 2e-7. Beyond 5.3 it is exactly 0 or 1.
HWY_INLINE Vec NormalDistribution(Vec x) {
  const Vec square = x * x;
  const Vec top = Polynomial(square, 0.398942238F, 0.0325119976F, 4.49427098e-3F, 1.49074805e-4F,
                             5.10852113e-6F);
  const Vec bottom = Polynomial(square, 1.0F, 0.248161445F, 0.0276270893F, 1.74911969e-3F,
                                6.34837562e-5F, 7.49695802e-7F, -1.90787879e-9F);
  const Vec half = Splat(0.5F);
  return half +
         hn::IfThenElse(square > Splat(5.3F * 5.3F), hn::CopySignToAbs(half, x), x * top / bottom);
}

// The approximation by tanh is the sigmoid of x (kGeluLinear + kGeluCubic x^2).
constexpr float kGeluLinear = 1.59576912F;  // 2 sqrt(2 / pi)
constexpr float kGeluCubic = kGeluLinear * 0.044715F;

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
