// How the window of a convolution or of pooling moves along one axis.
#pragma once

#include <algorithm>
#include <cstdint>

#include "framework/tensor/shape.h"

namespace lode::kernels {

struct Slide {
  int64_t extent() const { return (size - 1) * dilation + 1; }

  // With the padding that an input of this size gets.
  Slide Over(int64_t input) const {
    if (!same || !Known(input) || !Known(size)) return *this;
    const int64_t total = std::max<int64_t>(size - 1 - (input - 1) % stride, 0);
    return {size, stride, dilation, total / 2, total - total / 2};
  }

  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  // Padding.
  int64_t after = 0;
  bool same = false;  // The padding is whatever makes the output input / stride, rounded up.
};

struct Slides {
  Slide y;
  Slide x;
};

}  // namespace lode::kernels
