#include "ops/autodiff/gradients.h"
#include "ops/indexing/gradients.h"
#include "ops/ops.h"

namespace lode::kernels {
namespace {

// Of equal elements or slices, the first gets it all.
void GiveToFirsts(const ForwardInput& x, const Var& firsts, const Var& gradient,
                  const std::vector<int64_t>& axis) {
  const bool flat = axis.empty() || x.shape().rank() == 0;
  const Var zeros = flat ? ops::Reshape(ops::FillAnyLike(x), {-1}) : ops::FillAnyLike(x);
  x.Give(ops::ReshapeLike(ops::IndexAdd(zeros, firsts, gradient, {.axis = flat ? 0 : axis[0]}), x));
}

}  // namespace

void Differentiate(const ScatterNdAddGradient& op) {
  op.x.Give(op.out.grad());
  if (op.updates.wanted()) op.updates.Give(ops::GatherNd(op.out.grad(), op.index));
}

void Differentiate(const IndexAddGradient& op) {
  op.x.Give(op.out.grad());
  op.add_value.Give(ops::Gather(op.out.grad(), op.index, {.axis = op.attrs.axis}));
}

void Differentiate(const UniqueGradient& op) {
  GiveToFirsts(op.x, op.indices, op.out.grad(), op.attrs.axis);
}

void Differentiate(const UniqueConsecutiveGradient& op) {
  GiveToFirsts(op.x, ops::Cumsum(op.counts, {.exclusive = true}), op.out.grad(), op.attrs.axis);
}

}  // namespace lode::kernels
