// Matrix products with a fused epilogue.
#pragma once

#include <cstdint>

#include "framework/op/precision.h"
#include "ops/simd/arrays/activation.h"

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

// The rows that a matrix has once it is packed. Below kFp32 each holds several of the original's.
int64_t PackedRows(int64_t k, Precision precision);

// The floats that a packed k x n matrix takes. Every packed layout in this folder depends on the
// CPU, so none may be saved. They work at any address, and fastest at a multiple of 64 bytes.
int64_t PackedMatrixSize(int64_t k, int64_t n, Precision precision = Precision::kFp32);

void PackMatrix(const MatrixView& b, int64_t k, int64_t n, float* packed,
                Precision precision = Precision::kFp32);

// `allowed` if a product with a k x n matrix is faster for it, and otherwise kFp32.
Precision PrecisionFor(int64_t k, int64_t n, Precision allowed);

// What PackMatrix wrote.
struct PackedMatrix {
  const float* panels = nullptr;
  Precision precision = Precision::kFp32;  // Below kFp32, A must be dense.
  bool finite = false;  // If it is known to hold no infinity or NaN, zeros of A may be passed over.
};

// C = epilogue(A * B). Row r of C starts at c[r * c_stride]. C overlaps no input.
void Gemm(const GemmShape& shape, const MatrixView& a, const PackedMatrix& b, float* c,
          int64_t c_stride, const Epilogue& epilogue = {});

// As Gemm, for a B that is used once. It takes no scratch memory, so a batch of products can call
// it from the tasks of a ParallelFor. Instead it takes up to 48 KiB of stack, and a thread that has
// met a large product keeps under 1 MiB. Large products are faster if much of A or B is zero.
void GemmUnpacked(const GemmShape& shape, const MatrixView& a, const MatrixView& b, float* c,
                  int64_t c_stride, const Epilogue& epilogue = {});

}  // namespace lode::simd
