// The matrix that layer_norm works on, for the CPU and CUDA kernels.
#pragma once

#include <cstdint>

#include "ops/nn/args.h"

namespace lode::kernels {

struct NormalizedRows {
  explicit NormalizedRows(const LayerNormArgs& op)
      : axis(WrapAxis(op.attrs.begin_norm_axis, op.x.rank())),
        rows(op.x.shape.Product(0, axis)),
        columns(op.x.shape.Product(axis, op.x.rank())) {
    // Any number of rows may be empty, and then only their statistics are work.
    if (columns == 0 && op.mean == nullptr && op.variance == nullptr) rows = 0;
  }

  int axis;
  int64_t rows;
  int64_t columns;
};

}  // namespace lode::kernels
