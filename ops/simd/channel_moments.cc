#include "ops/simd/channel_moments.h"

#include "ops/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/channel_moments.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// Calls body(channel, lanes, begin, end) for each vector of channels of a few pixels at a time.
// Those pixels' elements are at begin, begin + channels and so on.
template <class Body>
HWY_INLINE void ForEachColumnOfBand(int64_t pixels, int64_t channels, const Body& body) {
  constexpr int64_t kBand = 16;
  for (int64_t pixel = 0; pixel < pixels; pixel += kBand) {
    const int64_t end = std::min(pixel + kBand, pixels) * channels;
    ForEachVector(channels, [&](int64_t c, int64_t n) { body(c, n, pixel * channels + c, end); });
  }
}

HWY_FLATTEN void SumBands(const float* x, const float* g, const float* centres, int64_t pixels,
                          int64_t channels, float* sums) {
  std::fill_n(sums, kMoments * channels, 0.0F);
  ForEachColumnOfBand(pixels, channels, [&](int64_t c, int64_t n, int64_t begin, int64_t end) {
    const Vec centre = Load(centres + c, n);
    Vec band[kMoments] = {Splat(0), Splat(0), Splat(0), Splat(0)};
    for (int64_t i = begin; i < end; i += channels) {
      const Vec d = Load(x + i, n) - centre;
      band[0] = band[0] + d;
      AddProduct(band[1], d, d);
      if (g == nullptr) continue;
      const Vec gradient = Load(g + i, n);
      band[2] = band[2] + gradient;
      AddProduct(band[3], gradient, d);
    }
    LODE_UNROLL for (int k = 0; k < kMoments; ++k) {
      Store(Load(sums + k * channels + c, n) + band[k], sums + k * channels + c, n);
    }
  });
}

HWY_FLATTEN void MapBands(const float* x, const float* g, const CentredMap<float>& map,
                          int64_t pixels, int64_t channels, float* out) {
  ForEachColumnOfBand(pixels, channels, [&](int64_t c, int64_t n, int64_t begin, int64_t end) {
    const Vec centre = Load(map.centres + c, n);
    const Vec of_x = Load(map.of_x + c, n);
    const Vec of_g = g != nullptr ? Load(map.of_g + c, n) : Splat(0);
    const Vec term = Load(map.terms + c, n);
    for (int64_t i = begin; i < end; i += channels) {
      Vec result = hn::MulAdd(Load(x + i, n) - centre, of_x, term);
      if (g != nullptr) AddProduct(result, Load(g + i, n), of_g);
      Store(result, out + i, n);
    }
  });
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
  LODE_DISPATCH(MapBands)(x, g, map, pixels, channels, out);
}

}  // namespace lode::simd
#endif
