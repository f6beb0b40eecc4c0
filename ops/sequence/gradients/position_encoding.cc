#include "ops/ops.h"
#include "ops/sequence/gradients.h"

namespace lode::kernels {

void Differentiate(const AddPositionEncodingGradient& op) {
  op.x.Give(ops::Scale(op.out.grad(), {.scale = op.attrs.alpha}));
}

}  // namespace lode::kernels
