#include "ops/indexing/gradients.h"
#include "ops/ops.h"

namespace lode::kernels {

void Differentiate(const BincountGradient& op) {
  if (op.weights.wanted()) op.weights.Give(ops::Gather(op.out.grad(), op.x));
}

void Differentiate(const SegmentPoolGradient& op) {
  const Var ids = ops::Reshape(op.segment_ids, {-1});
  const Var whole = ops::Gather(op.out.grad(), ids);
  const SegmentPoolType type = op.attrs.pooltype;
  if (type == SegmentPoolType::kSum) return op.x.Give(whole);
  if (type == SegmentPoolType::kMean) {
    const Var sizes = ops::Cast(ops::Gather(ops::Bincount(ids), ids), op.x.dtype());
    return op.x.Give(ops::ElementwiseDiv(whole, sizes, {.axis = 0}));
  }
  const Var extremes = ops::Gather(op.out, ids);
  const Var ties = type == SegmentPoolType::kMin ? ops::LessEqual(op.x, extremes)
                                                 : ops::GreaterEqual(op.x, extremes);
  op.x.Give(ops::Where(ties, whole, ops::FillAnyLike(whole)));
}

}  // namespace lode::kernels
