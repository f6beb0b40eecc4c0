// The arithmetic of to_levels and from_levels, for the CPU and CUDA kernels alike.
#pragma once

#include <cmath>

#include "ops/elementwise/kernels/scalar.h"
#include "ops/quantization/args.h"

namespace lode::kernels {

// Each step is rounded where Paddle rounds it, since one level more or less changes later layers.
struct Quantizer {
  LODE_HOST_DEVICE float Inverse(float scale) const {
    return highest * (1 / (scale <= 1e-30F ? scale + 1e-6F : scale));
  }
  LODE_HOST_DEVICE float operator()(float x, float scale) const {
    if (ties_to_even) return Clamp(std::nearbyint(Inverse(scale) * x), -highest - 1, highest);
    return std::round(Inverse(scale) * Clamp(x, -scale, scale));
  }

  float highest;
  bool ties_to_even;
};

struct Dequantizer {
  LODE_HOST_DEVICE float operator()(float level, float scale) const {
    return level * scale / range;
  }

  float range;
};

// X as [outer, scales, inner].
inline AxisSplit SplitByScales(const Operand& x, int64_t axis) {
  return axis < 0 ? AxisSplit({1, x.numel()}, 0) : AxisSplit(x.shape, static_cast<int>(axis));
}

}  // namespace lode::kernels
