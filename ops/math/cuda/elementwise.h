// What the elementwise CUDA kernels of this family share.
#pragma once

#include <cstdint>

#include "ops/cuda/context.h"
#include "ops/math/broadcast.h"

namespace lode::kernels {

// VisitNumberOrBool for the dtypes that the kernels take, which leave out float64.
template <class Visitor>
absl::Status VisitGpuType(DType dtype, Visitor&& visit) {
  if (dtype == DType::kFloat32) return visit(float{});
  return dtype == DType::kBool ? visit(bool{}) : VisitIndex(dtype, visit);
}

// `x` holds a number, bool or uint8.
absl::Status CastOnGpu(const Operand& x, Operand& out, cuda::Context& gpu);

// Broadcast::At, with 32-bit divisions where they will do.
__device__ inline Broadcast::Offsets PairAt(const Broadcast& layout, int64_t index) {
  return layout.count <= INT32_MAX ? layout.At(static_cast<uint32_t>(index)) : layout.At(index);
}

}  // namespace lode::kernels
