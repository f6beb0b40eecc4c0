// What the elementwise CUDA kernels of this family share.
#pragma once

#include <cstdint>

#include "ops/cuda/context.h"
#include "ops/elementwise/kernels/broadcast.h"
#include "ops/elementwise/kernels/pair_gradients.h"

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

// Calls the functor body(index, offsets) for each element of the result.
template <class Body>
absl::Status ForEachPairOnGpu(const Broadcast& layout, const Body& body, cuda::Context& gpu) {
  return gpu.ForEach(layout.count, [=] __device__(int64_t i) { body(i, PairAt(layout, i)); });
}

absl::Status SumOnGpu(const ReduceLayout& layout, const float* x, Operand& out, Scratch& scratch,
                      cuda::Context& gpu);

template <class Function>
absl::Status ChainPairsOnGpu(const PairGradients& pair, Function slopes, cuda::Context& gpu) {
  const PairChain<float, Function> chain(pair, slopes);
  LODE_RETURN_IF_ERROR(ForEachPairOnGpu({pair.x.shape, pair.y.shape}, chain, gpu));
  for (const auto* side : {&pair.x, &pair.y}) {
    if (!pair.IsBroadcast(*side)) continue;
    const float* terms = side == &pair.x ? chain.x_terms : chain.y_terms;
    LODE_RETURN_IF_ERROR(SumOnGpu(ReduceLayout::Onto(side->shape, pair.d_out.shape), terms,
                                  *side->gradient, pair.scratch, gpu));
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
