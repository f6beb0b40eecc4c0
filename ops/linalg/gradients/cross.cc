#include "ops/linalg/gradients.h"
#include "ops/ops.h"

namespace lode::kernels {

void Differentiate(const CrossGradient& op) {
  op.x.Give(ops::Cross(op.y, op.out.grad(), {.dim = op.attrs.dim}));
  op.y.Give(ops::Cross(op.out.grad(), op.x, {.dim = op.attrs.dim}));
}

}  // namespace lode::kernels
