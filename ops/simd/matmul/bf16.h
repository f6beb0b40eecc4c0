// Products whose operands are rounded to bfloat16, to nearest even, and whose sums are floats.
// The instructions take subnormal operands and sums as zero.
#pragma once

#include <cstdint>

#include "ops/simd/matmul/gemm.h"

namespace lode::simd {

struct TiledProduct;

// Whether the instruction set in use has such products. Only then may the rest of this file be
// used.
bool HasBf16();

// Whether a product with a k x n matrix gains more than rounding its other operand costs.
bool Bf16Pays(int64_t k, int64_t n);

// As PackMatrix, with a pair of rows in each word.
void PackBf16Matrix(const MatrixView& b, int64_t k, int64_t n, float* packed);

// What Multiply does with a product that has the precision kBf16. It takes about 50 KiB of stack.
void MultiplyRounding(const TiledProduct& product);

}  // namespace lode::simd
