// Transposition of float matrices, which also turns NCHW images into NHWC and back.
#pragma once

#include <cstdint>

namespace lode::simd {

// out[c * out_stride + r] = in[r * in_stride + c]. The two must not overlap. An NCHW image is a
// matrix of C rows and H * W columns, and an NHWC image is its transpose.
void Transpose(const float* in, int64_t rows, int64_t columns, int64_t in_stride, float* out,
               int64_t out_stride);

}  // namespace lode::simd
