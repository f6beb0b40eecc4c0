// Reading an int32 or int64 operand in a CUDA kernel.
#pragma once

#include "framework/op/operand.h"
#include "ops/cuda/intrinsics.h"

namespace lode::kernels {

struct Indices {
  static Indices Of(const Operand& x) { return {x.data, x.dtype == DType::kInt64}; }

  __device__ int64_t operator[](int64_t i) const {
    return wide ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }

  const void* data;
  bool wide;
};

}  // namespace lode::kernels
