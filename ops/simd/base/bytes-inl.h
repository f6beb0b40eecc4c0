// Vectors of 32-bit integers, and moving them to and from bytes.

// Highway includes this once for each target, so the guard toggles.
#if defined(LODE_OPS_SIMD_BYTES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LODE_OPS_SIMD_BYTES_INL_H_
#undef LODE_OPS_SIMD_BYTES_INL_H_
#else
#define LODE_OPS_SIMD_BYTES_INL_H_
#endif

#include "ops/simd/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {

using Ints = hn::Vec<hn::ScalableTag<int32_t>>;
constexpr hn::Rebind<uint8_t, hn::ScalableTag<int32_t>> kByteLanes;

HWY_INLINE Ints SplatInt(int32_t x) { return hn::Set(kInts, x); }

// Packed weights and tiles are arrays of floats, whatever their words hold.
HWY_INLINE Ints LoadWords(const float* from) { return hn::BitCast(kInts, Load(from)); }
HWY_INLINE void StoreWords(Ints v, float* to) { Store(hn::BitCast(kFloats, v), to); }

// Touches no memory beyond `count` bytes.
HWY_INLINE Vec LoadBytes(const uint8_t* from, int64_t count) {
  uint8_t lanes[kLanes] = {};
  if (count < kLanes) {
    std::copy_n(from, count, lanes);
    from = lanes;
  }
  return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(kByteLanes, from)));
}

// Saturates to 0 and 255.
HWY_INLINE void StoreBytes(Ints v, uint8_t* to, int64_t count) {
  if (count >= kLanes) return hn::StoreU(hn::DemoteTo(kByteLanes, v), kByteLanes, to);
  uint8_t lanes[kLanes];
  hn::StoreU(hn::DemoteTo(kByteLanes, v), kByteLanes, lanes);
  std::copy_n(lanes, count, to);
}

// To the nearest, for |x| below 2^22: the sum leaves that integer in its low bits.
HWY_INLINE Ints RoundToInts(Vec x, Vec offset = Splat(0)) {
  const Vec rounder = Splat(0x1.8p23F);
  return hn::BitCast(kInts, x + (offset + rounder)) - hn::BitCast(kInts, rounder);
}

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
