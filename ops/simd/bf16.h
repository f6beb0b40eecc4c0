// Products whose operands are rounded to bfloat16, to nearest even, and whose sums are floats.
// The instructions take subnormal operands and sums as zero.
#pragma once

#include <cstdint>

#include "ops/simd/gemm.h"

namespace lode::simd {

struct TiledProduct;

// Whether the instruction set in use has such products. Only then may the rest of this file be
// used.
bool HasBf16();

// Whether a product with a k x n matrix gains more than rounding its other operand costs.
bool Bf16Pays(int64_t k, int64_t n);

// The rows that a matrix has once it is packed. Those of bfloat16 hold a pair in each float.
constexpr int64_t PackedRows(int64_t k, bool bf16) { return bf16 ? (k + 1) / 2 : k; }

// As PackMatrix, into PackedMatrixSize(PackedRows(k, true), n) floats.
void PackBf16Matrix(const MatrixView& b, int64_t k, int64_t n, float* packed);

// What Multiply does with a product that is marked `bf16`. It takes about 50 KiB of stack.
void MultiplyRounding(const TiledProduct& product);

}  // namespace lode::simd
