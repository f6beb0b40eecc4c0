// A convolution of a sum of upsampled images, which multiplies each pixel at its own resolution.
// That takes 1 / factor^2 of the products, and the upsampled images never exist.
#pragma once

#include <span>

#include "ops/simd/conv/conv.h"

namespace lode::simd {

// Channels-last images, each pixel of which stands for a square of `factor` by `factor`. A size of
// 1 stands for the whole axis.
struct PyramidLevel {
  const float* images;
  int64_t batch;
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t factor;
  // [filters, y.size, channels, x.size, out_channels]: one filter for all images, or one for each.
  const float* weights;
  int64_t filters;
};

// `levels` start with the coarsest, whose factor is above 1, and each factor divides the one
// before. `sizes` are those of the sum and the output. The filter has one group and strides of 1.
void PyramidConv(const ConvFilter& filter, std::span<const PyramidLevel> levels,
                 const ImageSizes& sizes, float* out, const Epilogue& epilogue, Scratch& scratch);

}  // namespace lode::simd
