// One launch of a convolution, in the form that the fast kernels take: channels-last images, a
// filter with its taps first and its outputs last, and few enough elements for 32-bit indices.
#pragma once

#include <cstdint>

#include "framework/base/scratch.h"
#include "ops/elementwise/cuda/epilogue.h"

namespace lode::kernels {

// Tap t of output i reads the input at first + i * stride + t * dilation, if there is one.
struct ConvPassAxis {
  __device__ int Origin(uint32_t output) const { return first + static_cast<int>(output) * stride; }
  __device__ bool Holds(int input) const { return static_cast<uint32_t>(input) < inputs; }

  uint32_t inputs;
  uint32_t outputs;
  uint32_t taps;
  int first;
  int stride;
  int dilation;  // Negative in a transposed convolution.
  // In elements. They are unsigned so that an offset may wrap while it is in the padding.
  uint32_t input_step;
  uint32_t output_step;
  uint32_t tap_step;
};

struct ConvPass {
  __host__ __device__ uint32_t pixels() const { return images * y.outputs * x.outputs; }

  // Whether kernels can read the filter and write the result four channels at a time.
  bool HasOutputsInFours(uint32_t adjacent_outputs) const {
    return adjacent_outputs % 4 == 0 && cuda::Aligned16(filter, result) && epilogue.aligned();
  }

  __device__ uint32_t OutputIndex(uint32_t image, uint32_t row, uint32_t column) const {
    return image * output_image_step + row * y.output_step + column * x.output_step;
  }

  // Finishes the sums of some channels of the pixel whose OutputIndex is `pixel`.
  template <int kLanes>
  __device__ void Store(cuda::Floats<kLanes> sums, uint32_t pixel, uint32_t channel) const {
    epilogue.Apply(sums, channel, pixel + channel).Store(result + (pixel + channel));
  }

  ConvPassAxis y;
  ConvPassAxis x;
  uint32_t images;
  uint32_t groups;
  uint32_t inputs;  // These two count the channels of one group, and are not 0.
  uint32_t outputs;
  uint32_t input_image_step;
  uint32_t output_image_step;
  uint32_t filter_group_step;
  uint32_t filter_input_step;
  const float* input;
  const float* filter;
  float* result;
  GpuEpilogue epilogue;
};

// For groups with few inputs, as in a depthwise convolution or a network's first.
absl::Status ConvolveDirectly(const ConvPass& pass, cuda::Context& gpu);

// For the rest. The pass must have a tap.
absl::Status ConvolveInTiles(const ConvPass& pass, Scratch& scratch, cuda::Context& gpu);

}  // namespace lode::kernels
