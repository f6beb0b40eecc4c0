// A convolution's attributes, checked and in a form that rewrites can pass on.
#pragma once

#include "framework/op/precision.h"
#include "ops/simd/arrays/activation.h"
#include "ops/vision/kernels/slide.h"

namespace lode::kernels {

// What a transposed convolution adds at the far end of an axis.
struct Surplus {
  int64_t padding = 0;
  bool sized = false;  // If so, whatever brings the output to `size`.
  int64_t size = kUnknown;
};

struct ConvSpec {
  LODE_HOST_DEVICE int64_t taps() const { return y.size * x.size; }
  // Whether each output pixel follows from the input pixel at the same position.
  bool pointwise() const { return taps() == 1 && y.stride == 1 && x.stride == 1 && unpadded(); }
  // Whether every tap of the filter is sure to land on the image.
  bool unpadded() const {
    const auto inside = [](const Slide& s) {
      // A strided window may overhang an image that is smaller than itself.
      return s.before == 0 && s.after == 0 && (s.size == 1 || (!s.same && s.stride == 1));
    };
    return !transposed && inside(y) && inside(x);
  }

  int64_t in_channels = 0;
  int64_t out_channels = 0;
  int64_t groups = 1;
  Slide y;
  Slide x;
  bool transposed = false;
  Surplus surplus_y;
  Surplus surplus_x;
  Precision precision = Precision::kFp32;
};

struct ChainSpec {
  static constexpr int kMaxStages = 8;
  static constexpr int kWeightsPerStage = 5;

  ConvSpec specs[kMaxStages];
  simd::Activation activations[kMaxStages];
  int count = 0;
  bool residual_last = false;
};

}  // namespace lode::kernels
