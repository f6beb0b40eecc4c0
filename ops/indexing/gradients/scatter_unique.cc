#include "ops/autodiff/gradients.h"
#include "ops/indexing/gradients.h"
#include "ops/ops.h"

namespace lode::kernels {

void Differentiate(const ScatterNdAddGradient& op) {
  op.x.Give(op.out.grad());
  if (op.updates.wanted()) op.updates.Give(ops::GatherNd(op.out.grad(), op.index));
}

void Differentiate(const IndexAddGradient& op) {
  op.x.Give(op.out.grad());
  op.add_value.Give(ops::Gather(op.out.grad(), op.index, {.axis = op.attrs.axis}));
}

// Of equal elements, the first gets it all.
void Differentiate(const UniqueGradient& op) {
  const Var zeros = ops::Reshape(ops::FillAnyLike(op.x), {-1});
  op.x.Give(ops::ReshapeLike(ops::IndexAdd(zeros, op.indices, op.out.grad()), op.x));
}

}  // namespace lode::kernels
