// The current target's vector of floats, with partial loads and stores and fast exponentials.

// Highway includes this once for each target, so the guard toggles.
#if defined(LODE_OPS_SIMD_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LODE_OPS_SIMD_VECTOR_INL_H_
#undef LODE_OPS_SIMD_VECTOR_INL_H_
#else
#define LODE_OPS_SIMD_VECTOR_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "ops/simd/base/targets.h"

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<int32_t> kInts;
using Vec = hn::Vec<hn::ScalableTag<float>>;

constexpr int64_t kLanes = HWY_LANES(float);
constexpr int kRegisters = kLanes == 16 || HWY_ARCH_ARM_A64 ? 32 : 16;
// Targets without FMA serve old machines, and get small code rather than the last bit of speed.
constexpr bool kTuned = HWY_NATIVE_FMA;
// With AVX-512, part of a vector costs no more to load or store than all of it.
constexpr bool kFreeMasks = kLanes == 16;

HWY_INLINE Vec Splat(float x) { return hn::Set(kFloats, x); }
HWY_INLINE Vec Load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void Store(Vec v, float* to) { hn::StoreU(v, kFloats, to); }
HWY_INLINE void AddProduct(Vec& sum, Vec a, Vec b) { sum = hn::MulAdd(a, b, sum); }
HWY_INLINE float SumOfLanes(Vec v) { return hn::GetLane(hn::SumOfLanes(kFloats, v)); }

// The bound spares a branch that Highway has for counts above 255.
HWY_INLINE auto FirstLanes(int64_t count) {
  return hn::FirstN(kFloats, std::min<uint64_t>(count, kLanes));
}

HWY_INLINE bool SkipsMask(int64_t count) {
  return (!kFreeMasks || __builtin_constant_p(count)) && count >= kLanes;
}

// The first `count` floats, then zeros. Touches no memory beyond them.
HWY_INLINE Vec Load(const float* from, int64_t count) {
  if (SkipsMask(count)) return Load(from);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return hn::MaskedLoad(FirstLanes(count), kFloats, from);
#else
  float lanes[kLanes] = {};
  std::copy_n(from, count, lanes);
  return Load(lanes);
#endif
}

HWY_INLINE void Store(Vec v, float* to, int64_t count) {
  if (SkipsMask(count)) return Store(v, to);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  hn::BlendedStore(v, FirstLanes(count), kFloats, to);
#else
  float lanes[kLanes];
  Store(v, lanes);
  std::copy_n(lanes, count, to);
#endif
}

// Calls body(index, lanes) for each vector of an array; only the last may have fewer than kLanes.
// Mark the calling function HWY_FLATTEN, or GCC may leave a large body as a call.
template <class Body>
HWY_INLINE void ForEachVector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, kLanes);
  if (i < count) body(i, count - i);
}

// Rows that need sums over their lanes are taken a band at a time, stage by stage, so that those
// slow sums overlap. The partial vectors at their ends wait in an array and are stored last, as a
// load that follows a masked store nearby must wait for it.
constexpr int64_t kMaxBandRows = 8;

// Calls body(first_row, rows) for bands that fit the first-level cache.
template <class Body>
HWY_INLINE void ForEachBand(int64_t rows, int64_t columns, const Body& body) {
  const int64_t band = columns <= 256 ? kMaxBandRows : 1;
  for (int64_t row = 0; row < rows; row += band) body(row, std::min(band, rows - row));
}

// Makes unrolled code step a pointer along. Otherwise GCC works out every address before the
// enclosing loop, and spills them.
template <class Float>
HWY_INLINE void KeepInRegister(Float*& pointer) {
  asm volatile("" : "+r"(pointer));
}

// Loads a vector that several multiply-adds use. Otherwise GCC has each of them load it again.
HWY_INLINE Vec LoadOnce(const float* from) {
  Vec v = Load(from);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm("" : "+v"(v.raw));
#endif
  return v;
}

// These keep a NaN in `x`. x86 returns its second operand when either is NaN; others drop the NaN.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
HWY_INLINE Vec AtLeast(Vec x, Vec low) { return hn::Max(low, x); }
HWY_INLINE Vec AtMost(Vec x, Vec high) { return hn::Min(high, x); }
#else
HWY_INLINE Vec AtLeast(Vec x, Vec low) { return hn::IfThenElse(x < low, low, x); }
HWY_INLINE Vec AtMost(Vec x, Vec high) { return hn::IfThenElse(x > high, high, x); }
#endif
HWY_INLINE Vec Clip(Vec x, float low, float high) {
  return AtMost(AtLeast(x, Splat(low)), Splat(high));
}

// These keep a NaN in either.
HWY_INLINE Vec Larger(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, AtLeast(a, b)); }
HWY_INLINE Vec Smaller(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, AtMost(a, b)); }

// The coefficients start with the constant term.
template <class... Floats>
HWY_INLINE Vec Polynomial(Vec x, float constant, Floats... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat(constant);
  } else {
    return hn::MulAdd(Polynomial(x, higher...), x, Splat(constant));
  }
}

// A quotient not yet taken, so that a product of several costs one division.
struct Fraction {
  Vec top;
  Vec bottom;
};
HWY_INLINE Vec Quotient(Fraction f) { return f.top / f.bottom; }
HWY_INLINE Vec Product(Fraction a, Fraction b) { return (a.top * b.top) / (a.bottom * b.bottom); }

// exp(x) = 2^n * (even + odd) / (even - odd), where odd = x - n ln 2 and even = odd coth(odd / 2).
// The series of `even` needs half the terms of the exponential's, and sigmoid and tanh divide
// anyway.
struct SplitExp {
  HWY_INLINE explicit SplitExp(Vec x) {
    // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits.
    const Vec rounder = Splat(0x1.8p23F + 127);
    biased_n = hn::MulAdd(x, Splat(1.44269504F), rounder);
    const Vec n = biased_n - rounder;
    if constexpr (HWY_NATIVE_FMA) {
      odd = hn::NegMulAdd(n, Splat(0.693147181F), x);
    } else {  // The first product is exact.
      odd = x - n * Splat(0.693359375F) + n * Splat(2.12194440e-4F);
    }
    const Vec square = odd * odd;
    even = hn::MulAdd(hn::MulAdd(square, Splat(-0.00277F), Splat(1.0F / 6)), square, Splat(2));
  }

  // 2^n, for x in [-88, 88]. Zero at the low end.
  HWY_INLINE Vec Power() const {
    return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, biased_n)));
  }
  HWY_INLINE Vec Mantissa() const { return (even + odd) / (even - odd); }

  Vec biased_n;
  Vec odd;
  Vec even;
};

// exp(x) for x <= 0. Zero where the true value is subnormal.
HWY_INLINE Vec ExpOfNegative(Vec x) {
  const SplitExp e(AtLeast(x, Splat(-88)));
  return e.Power() * Polynomial(e.odd, 1.0F, 0.999999707F, 0.499991495F, 0.166676362F,
                                0.0418979311F, 8.29031441e-3F);
}

HWY_INLINE Vec Exp(Vec x) {
  // 2^n alone would overflow or vanish before the result does, so 2^32 of it is applied last.
  SplitExp e(Clip(x, -104, 89));
  const auto negative = x < Splat(0);
  e.biased_n = e.biased_n + hn::IfThenElse(negative, Splat(32), Splat(-32));
  return e.Mantissa() * e.Power() * hn::IfThenElse(negative, Splat(0x1p-32F), Splat(0x1p32F));
}

// Both parts of these two stay below 1e10, so their products are finite.
HWY_INLINE Fraction Sigmoid(Vec x) {
  const SplitExp e(Clip(x, -88, 20));
  const Vec top = e.Power() * (e.even + e.odd);
  return {top, top + (e.even - e.odd)};
}

HWY_INLINE Fraction Tanh(Vec x) {
  const SplitExp e(Clip(x + x, -20, 20));
  // Near zero `less` is exactly zero, so nothing cancels.
  const Vec less = e.Power() - Splat(1);
  const Vec more = e.Power() + Splat(1);
  return {hn::MulAdd(less, e.even, more * e.odd), hn::MulAdd(more, e.even, less * e.odd)};
}

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
