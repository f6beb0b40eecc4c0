#include "ops/elementwise/cuda/elementwise.h"
#include "ops/reduce/cuda/team.h"
#include "ops/reduce/kernels/reduce_backward.h"

namespace lode::kernels {
namespace {

absl::Status SpreadEvenlyOnGpu(const Broadcast& layout, bool average, const Operand& d_out,
                               Operand* d_x, Scratch& scratch, cuda::Context& gpu) {
  if (d_x == nullptr || layout.count == 0) return absl::OkStatus();
  Operand gradient = {.shape = d_out.shape, .data = d_out.data};
  if (d_out.dtype != gradient.dtype) {
    gradient.data = scratch.Take<float>(d_out.numel());
    LODE_RETURN_IF_ERROR(CastOnGpu(d_out, gradient, gpu));
  }
  const float factor = average ? static_cast<double>(d_out.numel()) / layout.count : 1;
  return ForEachPairOnGpu(layout, EvenChain<float>{factor, gradient.as<float>(), d_x->as<float>()},
                          gpu);
}

template <class Args, class Function>
absl::Status SpreadByDerivativeOnGpu(const Args& op, const Broadcast& layout, Function slope,
                                     cuda::Context& gpu) {
  if (op.d_x == nullptr) return absl::OkStatus();
  return ForEachPairOnGpu(layout, DerivativeChain<float, Function>(op, slope), gpu);
}

}  // namespace

absl::Status RunCuda(const ReduceBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr || op.x.numel() == 0) return absl::OkStatus();
  const Broadcast spread = SpreadOver(op.x, op.attrs.dim, op.attrs.reduce_all);
  const bool average = op.attrs.kind == ReduceKind::kReduceMean;
  if (average || op.attrs.kind == ReduceKind::kReduceSum)
    return SpreadEvenlyOnGpu(spread, average, op.d_out, op.d_x, op.scratch, gpu);
  const UnevenChain<float> chain(op);
  if (chain.tallies != nullptr) {
    const ReduceLayout layout(op.x.shape, op.attrs.dim, op.attrs.reduce_all);
    const auto count = [=] __device__(int64_t index, const Team& team) {
      chain.Count(layout, index, team);
    };
    LODE_RETURN_IF_ERROR(ForEachRow(gpu, layout.kept.count, layout.reduced.sizes[0],
                                    layout.reduced.strides[0], count));
  }
  return ForEachPairOnGpu(spread, chain, gpu);
}

absl::Status RunCuda(const MeanBackwardArgs& op, cuda::Context& gpu) {
  return SpreadEvenlyOnGpu({op.x.shape, {}}, /*average=*/true, op.d_out, op.d_x, op.scratch, gpu);
}

absl::Status RunCuda(const PNormBackwardArgs& op, cuda::Context& gpu) {
  return SpreadByDerivativeOnGpu(op, SpreadOver(op.x, {op.attrs.axis}, op.attrs.asvector),
                                 NormDerivative{op.attrs.porder}, gpu);
}

absl::Status RunCuda(const LogsumexpBackwardArgs& op, cuda::Context& gpu) {
  return SpreadByDerivativeOnGpu(op, SpreadOver(op.x, op.attrs.axis, op.attrs.reduce_all),
                                 LogsumexpDerivative{}, gpu);
}

}  // namespace lode::kernels
