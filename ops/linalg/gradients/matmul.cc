#include "ops/elementwise/gradients/unbroadcast.h"
#include "ops/linalg/gradients.h"
#include "ops/ops.h"

namespace lode::kernels {
namespace {

// An operand of a product, of rank 2 or more.
struct Factor {
  Factor Transposed() const { return {var, !transposed}; }
  // Its matrices one below the other.
  Factor Stacked() const {
    return {ops::Flatten(var, {.start_axis = 0, .stop_axis = -2}), transposed};
  }
  // The sizes that the other operand is broadcast against.
  Shape BatchShape() const { return var.shape().Slice(0, rank() - 2).Append({1, 1}); }
  int rank() const { return var.shape().rank(); }

  Var var;
  bool transposed = false;
};

// The gradient of `factor`, given that of the matrices it stands for as left * right.
Var GradientOfFactor(const Factor& factor, Factor left, Factor right) {
  if (factor.transposed) left = std::exchange(right, left.Transposed()).Transposed();
  return ops::Matmul(left.var, right.var,
                     {.trans_x = left.transposed, .trans_y = right.transposed});
}

}  // namespace

void Differentiate(const MatmulGradient& op) {
  Factor x = {op.x, op.attrs.trans_x};
  Factor y = {op.y, op.attrs.trans_y};
  Factor d_out = {op.out.grad()};
  // A vector is a column on the right, and a row on the left.
  const auto widen = [&](Factor& vector, int64_t axis) {
    vector = {ops::Unsqueeze(vector.var, {axis})};
    d_out = {ops::Unsqueeze(d_out.var, {axis})};
  };
  if (y.rank() == 1) widen(y, -1);
  if (x.rank() == 1) widen(x, -2);
  if (!op.call.builder.status().ok()) return;
  const auto give = [](const ForwardInput& input, const Var& gradient) {
    const bool is_vector = input.shape().rank() == 1;
    input.Give(is_vector ? ops::Flatten(gradient, {.start_axis = 0, .stop_axis = 1}) : gradient);
  };

  give(op.x, SumOverBroadcast(GradientOfFactor(x, d_out, y.Transposed()), x.var, y.BatchShape()));
  if (x.rank() > 2 && y.rank() == 2 && !x.transposed) {
    // One long product sums over the batch as well.
    return give(op.y, GradientOfFactor(y, x.Stacked().Transposed(), d_out.Stacked()));
  }
  give(op.y, SumOverBroadcast(GradientOfFactor(y, x.Transposed(), d_out), y.var, x.BatchShape()));
}

}  // namespace lode::kernels
