// A product that passes over the zeros of A. Internal to this folder.
//
// Half or more of what a ReLU gives, and of the gradient that it lets back, is zero. Taking one row
// of A at a time needs a load for each multiply-add, but with B in L1 that costs little.
#pragma once

#include <cstdint>

#include "ops/simd/matmul/gemm.h"
#include "ops/simd/matmul/tiles.h"

namespace lode::simd {

// The share of zeros in a sample of A, or 0 if they are too few or the product is too small to
// gain.
double ShareToSkip(const GemmShape& shape, const MatrixView& a);

inline constexpr int64_t kSparseBlockRows = 512;
inline constexpr int64_t kSparseBlockDepth = 64;  // The bits of a mask.
inline constexpr int64_t kSparseRoom = SkewedStride(kSparseBlockRows) * kSparseBlockDepth;

// B starts at `product.b`, and has the strides of `b`, or if packed those of one panel. In each of
// A and B one stride is 1. If A is transposed, `room` holds kSparseRoom floats. A zero times an
// infinity or a NaN still gives NaN.
void MultiplySparse(const TiledProduct& product, const MatrixView& b, float* room);

}  // namespace lode::simd
