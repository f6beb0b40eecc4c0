// Where each pixel of a resized image comes from, for the CPU and CUDA kernels.
#pragma once

#include "ops/simd/arrays/resample.h"
#include "ops/vision/kernels/images.h"

namespace lode::kernels {

// The mix of float and double here is Paddle's, and decides which side of a pixel's edge wins.
struct ResizeAxis {
  static ResizeAxis Copy(int64_t size) { return {size, 1, false, false}; }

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

  // Calls visit(input, weight) for the four inputs around output `i`, by Keys's kernel with a =
  // -0.75.
  template <class T, class Visitor>
  LODE_HOST_DEVICE void ForEachCubic(int64_t i, const Visitor& visit) const {
    const T source = align_corners ? ratio * static_cast<T>(i) : ratio * (i + T(0.5)) - T(0.5);
    const int64_t first = (source < 0 ? -1 : Within(source)) - 1;
    for (int64_t input = first; input < first + 4; ++input) {
      const T d = source < input ? input - source : source - input;
      visit(input < 0 ? 0 : Within(static_cast<double>(input)),
            d <= 1 ? (T(1.25) * d - T(2.25)) * d * d + 1 : T(-0.75) * (d - 1) * (d - 2) * (d - 2));
    }
  }

  template <class T, class Value>
  LODE_HOST_DEVICE T Cubic(int64_t i, const Value& value) const {
    T sum = 0;
    ForEachCubic<T>(i, [&](int64_t input, T weight) { sum += weight * value(input); });
    return sum;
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
  static absl::StatusOr<Resizing> Of(const ResizeBackwardArgs& op);

  template <class T>
  LODE_HOST_DEVICE T At(const T* x, const Position& p) const {
    if (!cubic) return NearestOrLinear(x, p);
    const T* plane = x + in.At({p.image, p.channel, 0, 0});
    return rows.Cubic<T>(p.y, [&](int64_t row) {
      return columns.Cubic<T>(p.x, [&](int64_t column) {
        return plane[in.At({0, 0, row, column})];
      });
    });
  }

  // T may also be a vector of channels.
  template <class T>
  LODE_HOST_DEVICE T NearestOrLinear(const T* x, const Position& p) const {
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

  Images in;
  Images out;
  ResizeAxis rows;
  ResizeAxis columns;
  bool nearest;
  bool cubic = false;  // Overrides `nearest`, and has no tuned kernel.
};

}  // namespace lode::kernels
