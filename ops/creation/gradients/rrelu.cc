#include "ops/creation/gradients.h"
#include "ops/ops.h"

namespace lode::kernels {

void Differentiate(const RreluGradient& op) {
  op.x.Give(ops::ElementwiseMul(op.out.grad(), op.noise));
}

}  // namespace lode::kernels
