// The sizes that the kernels on images share. Images are channels-last (NHWC).
#pragma once

#include <cstdint>

namespace lode::simd {

// Any of the sizes may be zero. The input is dense, and overlaps no output.
struct ImageSizes {
  int64_t batch = 0;
  int64_t in_height = 0;
  int64_t in_width = 0;
  int64_t out_height = 0;
  int64_t out_width = 0;
};

// Pixel p of the batch starts at data[p * pixel_stride]. A stride above the number of channels lets
// a kernel write straight into its part of a concatenation.
struct OutputImages {
  float* data = nullptr;
  int64_t pixel_stride = 0;
};

}  // namespace lode::simd
