// The sweeps of normalisations and their gradients over dense [pixels, channels] arrays, on the
// calling thread. `g`, a gradient, may be null.
#pragma once

#include <cstdint>

namespace lode::simd {

inline constexpr int kMoments = 4;

// With d = x - centre, writes a row of sums for each of d, d * d, g and g * d.
void SumMoments(const float* x, const float* g, const float* centres, int64_t pixels,
                int64_t channels, float* sums);

// (x - centre) * of_x + g * of_g + term, with one of each number for each channel.
template <class T>
struct CentredMap {
  T* centres;
  T* of_x;
  T* of_g;
  T* terms;
};

// `out` may be `x` or `g`.
void MapChannels(const float* x, const float* g, const CentredMap<float>& map, int64_t pixels,
                 int64_t channels, float* out);

}  // namespace lode::simd
