#include "ops/autodiff/gradients.h"
#include "ops/elementwise/gradients/unbroadcast.h"
#include "ops/layers/operators.h"
#include "ops/nn/gradients.h"
#include "ops/ops.h"

namespace lode::kernels {

void Differentiate(const CosSimGradient& op) {
  const Var x = ops::FlattenToMatrix(op.x) / op.x_norm;
  const Var y = ops::FlattenToMatrix(op.y) / op.y_norm;
  // `own` and `other` are rows of length 1.
  const auto give = [&](const ForwardInput& input, const ForwardOutput& norm, const Var& own,
                        const Var& other) {
    const Var terms = (other - own * op.out) * (op.out.grad() / norm);
    Var gradient = &input == &op.y ? SumOverBroadcast(terms, own, other.shape()) : terms;
    if (norm.reached()) gradient = gradient + own * norm.grad();
    input.Give(ops::ReshapeLike(gradient, input));
  };
  give(op.x, op.x_norm, x, y);
  give(op.y, op.y_norm, y, x);
}

}  // namespace lode::kernels
