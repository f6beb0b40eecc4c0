// What lets one backward kernel serve as both the reference and the tuned one.
#pragma once

#include <algorithm>
#include <type_traits>

#include "framework/op/kernel.h"
#include "ops/simd/arrays/reduce.h"
#include "ops/simd/matmul/gemm.h"

namespace lode::kernels {

enum class KernelPath { kPlain, kTuned };  // Only float may be tuned.

template <class T>
struct StridedMatrix {
  StridedMatrix Transposed() const { return {data, column_stride, row_stride}; }

  T* data;
  int64_t row_stride;
  int64_t column_stride = 1;
};

// c = a * b + bias, or c += that. One of the strides of c is 1, and with a bias that of its
// columns.
template <class T>
void MultiplyStrided(KernelPath path, const simd::GemmShape& shape, StridedMatrix<const T> a,
                     StridedMatrix<const T> b, StridedMatrix<T> c, bool accumulate = false,
                     const T* bias = nullptr) {
  if (shape.m == 0 || shape.n == 0) return;
  if (c.column_stride != 1) {
    return MultiplyStrided(path, {shape.n, shape.k, shape.m}, b.Transposed(), a.Transposed(),
                           c.Transposed(), accumulate);
  }
  if constexpr (std::is_same_v<T, float>) {
    if (path == KernelPath::kTuned) {
      // Named, because nvcc mangles these as bare lists.
      const simd::MatrixView left = {a.data, a.row_stride, a.column_stride};
      const simd::MatrixView right = {b.data, b.row_stride, b.column_stride};
      return simd::GemmUnpacked(shape, left, right, c.data, c.row_stride,
                                {.bias = bias, .accumulate = accumulate});
    }
  }
  for (int64_t i = 0; i < shape.m; ++i) {
    for (int64_t j = 0; j < shape.n; ++j) {
      double sum = bias != nullptr ? bias[j] : 0;
      for (int64_t k = 0; k < shape.k; ++k) {
        sum += a.data[i * a.row_stride + k * a.column_stride] *
               b.data[k * b.row_stride + j * b.column_stride];
      }
      T& out = c.data[i * c.row_stride + j];
      out = static_cast<T>(accumulate ? out + sum : sum);
    }
  }
}

// Sums each column of a dense matrix.
template <class T>
void SumOverRows(KernelPath path, const T* matrix, int64_t rows, int64_t columns, T* sums) {
  if constexpr (std::is_same_v<T, float>) {
    if (path == KernelPath::kTuned && rows > 0) {
      return simd::ReduceColumns(simd::Reduction::kSum, matrix, sums, rows, columns, columns);
    }
  }
  std::fill_n(sums, columns, 0);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < columns; ++i) sums[i] += matrix[row * columns + i];
  }
}

template <class T>
T* TakeZeros(int64_t count, Scratch& scratch) {
  T* zeros = scratch.Take<T>(count);
  std::fill_n(zeros, count, 0);
  return zeros;
}

// Clears the gradient of `x` for a kernel to add to. One that is not wanted goes to scratch memory.
template <class T>
T* ClearedGradient(const Operand& x, Operand* gradient, Scratch& scratch) {
  if (gradient == nullptr) return TakeZeros<T>(x.numel(), scratch);
  std::fill_n(gradient->as<T>(), x.numel(), 0);
  return gradient->as<T>();
}

}  // namespace lode::kernels
