#include "ops/reduce/kernels/reduce_backward.h"

#include "ops/elementwise/kernels/cast.h"
#include "ops/elementwise/kernels/scale_clip.h"
#include "ops/reduce/kernels/lines.h"

namespace lode::kernels {
namespace {

absl::Status SpreadEvenly(const Broadcast& layout, bool average, const Operand& d_out, Operand* d_x,
                          Scratch& scratch) {
  if (d_x == nullptr || layout.count == 0) return absl::OkStatus();
  VisitFloat(d_x->dtype, [&]<class T>(T) {
    const T* gradient = d_out.dtype == d_x->dtype ? d_out.as<T>() : nullptr;
    if (d_out.dtype != d_x->dtype) {
      T* converted = scratch.Take<T>(d_out.numel());
      CastElements(d_out, d_x->dtype, converted);
      gradient = converted;
    }
    const T factor = average ? static_cast<double>(d_out.numel()) / layout.count : 1;
    ForEachPair(layout, EvenChain<T>{factor, gradient, d_x->as<T>()});
  });
  return absl::OkStatus();
}

template <class Args, class Function>
absl::Status SpreadByDerivative(const Args& op, const Broadcast& layout, Function slope) {
  if (op.d_x == nullptr) return absl::OkStatus();
  VisitFloat(op.x.dtype,
             [&]<class T>(T) { ForEachPair(layout, DerivativeChain<T, Function>(op, slope)); });
  return absl::OkStatus();
}

}  // namespace

absl::Status RunCpu(const ReduceBackwardArgs& op) {
  if (op.d_x == nullptr || op.x.numel() == 0) return absl::OkStatus();
  const Broadcast spread = SpreadOver(op.x, op.attrs.dim, op.attrs.reduce_all);
  const bool average = op.attrs.kind == ReduceKind::kReduceMean;
  if (average || op.attrs.kind == ReduceKind::kReduceSum)
    return SpreadEvenly(spread, average, op.d_out, op.d_x, op.scratch);
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const UnevenChain<T> chain(op);
    if (chain.tallies != nullptr) {
      const ReduceLayout layout(op.x.shape, op.attrs.dim, op.attrs.reduce_all);
      ForEachLine(layout.kept.count, layout.reduced.count,
                  [&](int64_t index, Alone team) { chain.Count(layout, index, team); });
    }
    ForEachPair(spread, chain);
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const MeanBackwardArgs& op) {
  return SpreadEvenly({op.x.shape, {}}, /*average=*/true, op.d_out, op.d_x, op.scratch);
}

absl::Status RunCpu(const PNormBackwardArgs& op) {
  return SpreadByDerivative(op, SpreadOver(op.x, {op.attrs.axis}, op.attrs.asvector),
                            NormDerivative{op.attrs.porder});
}

absl::Status RunCpu(const LogsumexpBackwardArgs& op) {
  return SpreadByDerivative(op, SpreadOver(op.x, op.attrs.axis, op.attrs.reduce_all),
                            LogsumexpDerivative{});
}

}  // namespace lode::kernels
