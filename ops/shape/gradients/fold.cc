#include "ops/ops.h"
#include "ops/shape/gradients.h"

namespace lode::kernels {

void Differentiate(const FoldGradient& op) {
  const FoldAttrs& a = op.attrs;
  op.x.Give(ops::Unfold(op.y.grad(), a.kernel_sizes,
                        {.strides = a.strides, .paddings = a.paddings, .dilations = a.dilations}));
}

}  // namespace lode::kernels
