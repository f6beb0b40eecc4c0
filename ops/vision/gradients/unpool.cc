#include "ops/autodiff/gradients.h"
#include "ops/ops.h"
#include "ops/vision/gradients.h"

namespace lode::kernels {

// As in Paddle, elements that share an index each get its whole gradient.
void Differentiate(const AnyUnpoolGradient& op) {
  const auto flat = [](const Var& x) {
    return ops::Flatten(x, {.start_axis = 2, .stop_axis = -1});
  };
  op.x.Give(ops::ReshapeLike(ops::TakeAlongAxis(flat(op.out.grad()), flat(op.indices), 2), op.x));
}

}  // namespace lode::kernels
