// Where each pixel of a resized image comes from, for the CPU and CUDA kernels.
#pragma once

#include "ops/simd/resample.h"
#include "ops/vision/images.h"

namespace lode::kernels {

// The mix of float and double here is Paddle's, and decides which side of a pixel's edge wins.
struct ResizeAxis {
  LODE_HOST_DEVICE int64_t Nearest(int64_t i) const {
    const double source = ratio * static_cast<float>(i);
    return Within(align_corners ? source + 0.5 : source);
  }

  LODE_HOST_DEVICE simd::Blend Between(int64_t i) const {
    const auto index = static_cast<float>(i);
    const double source = half_pixel ? ratio * (index + 0.5) - 0.5 : ratio * index;
    const int64_t first = Within(source);
    const float weight = source < 0 ? 0 : static_cast<float>(source) - static_cast<float>(first);
    return {first, first + 1 < inputs ? first + 1 : first, weight};
  }

  LODE_HOST_DEVICE int64_t Within(double source) const {
    return source < static_cast<double>(inputs) ? static_cast<int64_t>(source) : inputs - 1;
  }

  int64_t inputs;
  float ratio;  // Inputs for each output.
  bool align_corners;
  bool half_pixel;
};

struct Resizing {
  static absl::StatusOr<Resizing> Of(const ResizeArgs& op);

  template <class T>
  LODE_HOST_DEVICE T At(const T* x, const Position& p) const {
    const T* plane = x + in.At({p.image, p.channel, 0, 0});
    if (nearest) return plane[in.At({0, 0, rows.Nearest(p.y), columns.Nearest(p.x)})];
    const simd::Blend r = rows.Between(p.y);
    const simd::Blend c = columns.Between(p.x);
    const auto along = [&](int64_t y) {
      return plane[in.At({0, 0, y, c.first})] * (1 - c.weight) +
             plane[in.At({0, 0, y, c.second})] * c.weight;
    };
    return along(r.first) * (1 - r.weight) + along(r.second) * r.weight;
  }

  // On channels-last images. Adds `addend`, which has the output's shape, unless it is null.
  void RunTuned(const float* x, const float* addend, float* result, Scratch& scratch) const;

  Images in;
  Images out;
  ResizeAxis rows;
  ResizeAxis columns;
  bool nearest;
};

}  // namespace lode::kernels
