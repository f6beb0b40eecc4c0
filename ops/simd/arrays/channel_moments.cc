#include "ops/simd/arrays/channel_moments.h"

#include "ops/simd/base/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/arrays/channel_moments.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// A few pixels at a time, so that the sums stay in registers while memory is read nearly in order.
HWY_FLATTEN void SumBands(const float* x, const float* g, const float* centres, int64_t pixels,
                          int64_t channels, float* sums) {
  constexpr int64_t kBand = 16;
  const int64_t band_size = kBand * channels;
  std::fill_n(sums, kMoments * channels, 0.0F);
  for (int64_t start = 0, size = pixels * channels; start < size; start += band_size) {
    const int64_t end = std::min(start + band_size, size);
    int64_t ahead = end;
    ForEachVector(channels, [&](int64_t c, int64_t n) {
      const Vec centre = Load(centres + c, n);
      Vec band[kMoments] = {Splat(0), Splat(0), Splat(0), Splat(0)};
      for (int64_t i = start + c; i < end; i += channels) {
        ahead = std::min(ahead + kLanes, size - 1);
        __builtin_prefetch(x + ahead);
        const Vec d = Load(x + i, n) - centre;
        band[0] = band[0] + d;
        AddProduct(band[1], d, d);
        if (g == nullptr) continue;
        __builtin_prefetch(g + ahead);
        const Vec gradient = Load(g + i, n);
        band[2] = band[2] + gradient;
        AddProduct(band[3], gradient, d);
      }
      LODE_UNROLL for (int k = 0; k < kMoments; ++k) {
        Store(Load(sums + k * channels + c, n) + band[k], sums + k * channels + c, n);
      }
    });
  }
}

HWY_FLATTEN void MapPixels(const float* x, const float* g, CentredMap<float> map, int64_t pixels,
                           int64_t channels, float* out) {
  for (int64_t at = 0; at < pixels * channels; at += channels) {
    ForEachVector(channels, [&](int64_t c, int64_t n) {
      const Vec d = Load(x + at + c, n) - Load(map.centres + c, n);
      Vec result = hn::MulAdd(d, Load(map.of_x + c, n), Load(map.terms + c, n));
      if (g != nullptr) AddProduct(result, Load(g + at + c, n), Load(map.of_g + c, n));
      Store(result, out + at + c, n);
    });
  }
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

void SumMoments(const float* x, const float* g, const float* centres, int64_t pixels,
                int64_t channels, float* sums) {
  LODE_DISPATCH(SumBands)(x, g, centres, pixels, channels, sums);
}

void MapChannels(const float* x, const float* g, const CentredMap<float>& map, int64_t pixels,
                 int64_t channels, float* out) {
  LODE_DISPATCH(MapPixels)(x, g, map, pixels, channels, out);
}

}  // namespace lode::simd
#endif
