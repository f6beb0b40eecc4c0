// How the operands of a matrix product line up, for all the kernels that compute one.
#pragma once

#include <cstdint>

#include "ops/linalg/args.h"

namespace lode::kernels {

// Checks X against a Y of this shape, and sets the shape and LoD of their product.
absl::Status InferMatmul(const Operand& x, const Shape& y, const MatmulAttrs& attrs, Operand& out);

// The shape after a transposition. No order leaves the axes as they are.
Shape Reordered(const Shape& shape, absl::Span<const int64_t> order);
// The same for Infer, of a batch of matrices. It fails on a rank that the order was not made for,
// as one that was foreseen may not come true.
absl::StatusOr<Shape> ReorderedMatrices(const Shape& shape, absl::Span<const int64_t> order);

// A dense tensor seen as a batch of matrices, with its axes reordered and then the last two
// swapped.
struct Matrices {
  explicit Matrices(const Shape& dense, absl::Span<const int64_t> order = {},
                    bool transposed = false);
  // The matrices that give this dense tensor when they are reordered.
  static Matrices BeforeReordering(const Shape& dense, absl::Span<const int64_t> order);

  // These count from the last axis. Axes that a tensor lacks have size 1.
  int64_t Size(int back) const { return back < sizes.rank() ? sizes[sizes.rank() - 1 - back] : 1; }
  int64_t Stride(int back) const { return strides[sizes.rank() - 1 - back]; }
  int64_t BroadcastStride(int back) const { return Size(back) == 1 ? 0 : Stride(back); }

  Shape sizes;
  Shape strides;
};

// A batch of m x k matrices times k x n ones. The operands have passed inference.
struct MatmulLayout {
  // Strides or offsets in the three tensors.
  struct Steps {
    int64_t x = 0;
    int64_t y = 0;
    int64_t out = 0;
  };
  struct BatchAxis {
    int64_t size = 1;
    Steps strides;  // Zero for an operand that is broadcast.
  };

  explicit MatmulLayout(const MatmulArgs& op);
  explicit MatmulLayout(const StridedMatmulArgs& op);

  // Where the matrices of the product numbered `index` start.
  Steps At(int64_t index) const;

  int64_t m = 0;
  int64_t k = 0;
  int64_t n = 0;
  // Within a matrix. One of each operand's two is 1, and the result's columns are dense.
  Steps row_strides;
  Steps column_strides;
  // Innermost first, and joined to each other or to the rows wherever the strides allow it.
  BatchAxis batch[Shape::kMaxRank];
  int batch_rank = 0;
  int64_t products = 1;

 private:
  void Arrange(const Matrices& x, const Matrices& y, const Matrices& out);
};

}  // namespace lode::kernels
