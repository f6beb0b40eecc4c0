// Two-dimensional convolutions of channels-last images: dense, grouped, depthwise and transposed.
#pragma once

#include <cstdint>

#include "framework/base/scratch.h"
#include "framework/op/precision.h"
#include "ops/simd/arrays/activation.h"
#include "ops/simd/base/image.h"

namespace lode::simd {

// How a filter moves along one axis. Tap t joins output o to input
//   o * stride + t * dilation - padding,
// and in a transposed convolution it joins input i to output i * stride + t * dilation - padding.
// A tap that falls outside the image is skipped. So the padding at the far end, and a transposed
// convolution's output padding, follow from the size of the output, and any size is safe.
struct ConvAxis {
  int64_t size = 1;  // These three are positive.
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;  // At the top or left.
};

struct ConvFilter {
  int64_t in_channels = 0;  // Both are multiples of `groups`.
  int64_t out_channels = 0;
  int64_t groups = 1;
  ConvAxis y = {};
  ConvAxis x = {};
  bool transposed = false;
  Precision precision = Precision::kFp32;  // Only one that PrecisionFor gave.
  bool finite = false;                     // As in PackedMatrix.
};

// `allowed` if the filter can have such products and is faster for it, and otherwise kFp32.
Precision PrecisionFor(const ConvFilter& filter, Precision allowed);

// The floats that the packed weights take. They depend neither on the size of the images nor on the
// padding, which may change from call to call.
int64_t PackedFilterSize(const ConvFilter& filter);

// `weights` is [out_channels, in_channels / groups, y.size, x.size], or for a transposed filter
// [in_channels, out_channels / groups, y.size, x.size].
void PackFilter(const ConvFilter& filter, const float* weights, float* packed, Scratch& scratch);

// out = epilogue(convolution of `in`). The bias is per output channel, and a residual is laid out
// as `out` is. It picks the method by itself. None copies the image: the scratch memory is a few
// kilobytes or, for Winograd's method (see winograd.h), a megabyte or a few for each thread.
void Conv(const ConvFilter& filter, const float* packed, const ImageSizes& sizes, const float* in,
          const OutputImages& out, const Epilogue& epilogue, Scratch& scratch);

}  // namespace lode::simd
