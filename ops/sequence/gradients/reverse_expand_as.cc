#include "ops/autodiff/gradients.h"
#include "ops/ops.h"
#include "ops/sequence/gradients.h"

namespace lode::kernels {

void Differentiate(const SequenceReverseGradient& op) {
  op.x.Give(ops::SequenceReverse(ops::ReshapeLike(op.y.grad(), op.x)));
}

void Differentiate(const SequenceExpandAsGradient& op) {
  op.x.Give(ops::SequencePool(ops::ReshapeLike(op.out.grad(), op.out), {.pooltype = "SUM"}));
}

}  // namespace lode::kernels
