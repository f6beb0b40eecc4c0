// Matrix products with a fused epilogue.
#pragma once

#include <cstdint>

#include "ops/simd/activation.h"

namespace lode::simd {

// Element (r, c) is data[r * row_stride + c * column_stride], so a transpose swaps the strides.
struct MatrixView {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

// A is m x k, B is k x n and C is m x n. Any may be zero.
struct GemmShape {
  int64_t m = 0;
  int64_t k = 0;
  int64_t n = 0;
};

// The floats that a packed k x n matrix takes. Every packed layout in this folder depends on the
// CPU, so none may be saved. They work at any address, and fastest at a multiple of 64 bytes.
int64_t PackedMatrixSize(int64_t k, int64_t n);

void PackMatrix(const MatrixView& b, int64_t k, int64_t n, float* packed);

// C = epilogue(A * B) for a packed B. Row r of C starts at c[r * c_stride]. C overlaps no input.
// If B is known to hold no infinity or NaN, the zeros of A may be passed over.
void Gemm(const GemmShape& shape, const MatrixView& a, const float* packed_b, float* c,
          int64_t c_stride, const Epilogue& epilogue = {}, bool b_is_finite = false);

// The same for a B from PackBf16Matrix (see bf16.h), and a dense A.
void Bf16Gemm(const GemmShape& shape, const float* a, const float* packed_b, float* c,
              int64_t c_stride, const Epilogue& epilogue = {});

// As Gemm, for a B that is used once. It takes no scratch memory, so a batch of products can call
// it from the tasks of a ParallelFor. Instead it takes up to 48 KiB of stack, and a thread that has
// met a large product keeps under 1 MiB. Large products are faster if much of A or B is zero.
void GemmUnpacked(const GemmShape& shape, const MatrixView& a, const MatrixView& b, float* c,
                  int64_t c_stride, const Epilogue& epilogue = {});

}  // namespace lode::simd
