// The product within a linear op, for the CPU and CUDA kernels.
#pragma once

#include "ops/linalg/args.h"
#include "ops/simd/matmul/gemm.h"

namespace lode::kernels {

// The operands have passed inference.
struct LinearProduct {
  explicit LinearProduct(const LinearArgs& op);

  simd::GemmShape sizes;
  Shape shape;  // Differs from the result's only if the residual broadcasts it.
};

}  // namespace lode::kernels
