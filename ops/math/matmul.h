// How the operands of a matrix product line up, for all the kernels that compute one.
#pragma once

#include <cstdint>

#include "ops/math/args.h"

namespace lode::kernels {

// Checks X against a Y of this shape, and sets the shape and LoD of their product.
absl::Status InferMatmul(const Operand& x, const Shape& y, const MatmulAttrs& attrs, Operand& out);

// One operand, seen as matrices that have been transposed if the op asks for it.
struct MatmulSide {
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  // From one matrix to the next along each batch axis; zero where the operand is broadcast.
  int64_t batch_strides[Shape::kMaxRank] = {};
};

// A batch of m x k matrices times k x n ones, whose results lie one after another.
struct MatmulLayout {
  // The shapes have passed InferMatmul. Matrices of X that all meet the same Y are joined into one.
  MatmulLayout(const Shape& x_shape, const Shape& y_shape, const MatmulAttrs& attrs);

  // Where a side's matrix for the product numbered `index` starts.
  LODE_HOST_DEVICE int64_t Offset(const MatmulSide& side, int64_t index) const {
    int64_t offset = 0;
    for (int axis = batch.rank() - 1; axis > 0; --axis) {
      offset += index % batch[axis] * side.batch_strides[axis];
      index /= batch[axis];
    }
    return offset + index * side.batch_strides[0];
  }

  int64_t m;
  int64_t k;
  int64_t n;
  Shape batch;
  MatmulSide x;
  MatmulSide y;
};

// The plain kernel's loops, for one matrix of each side.
template <class T>
void MultiplyMatrices(const MatmulLayout& layout, const T* x, const T* y, T* out) {
  for (int64_t row = 0; row < layout.m; ++row, out += layout.n) {
    for (int64_t column = 0; column < layout.n; ++column) out[column] = 0;
    for (int64_t i = 0; i < layout.k; ++i) {
      const T factor = x[row * layout.x.row_stride + i * layout.x.column_stride];
      const T* y_row = y + i * layout.y.row_stride;
      for (int64_t column = 0; column < layout.n; ++column) {
        out[column] += factor * y_row[column * layout.y.column_stride];
      }
    }
  }
}

}  // namespace lode::kernels
