#include <numeric>
#include <utility>
#include <vector>

#include "ops/linalg/gradients.h"
#include "ops/ops.h"

namespace lode::kernels {
namespace {

Var TransposeMatrices(const Var& x) {
  std::vector<int64_t> order(x.shape().rank());
  std::iota(order.begin(), order.end(), 0);
  if (order.size() >= 2) std::swap(order[order.size() - 2], order.back());
  return ops::Transpose(x, order);
}

}  // namespace

void Differentiate(const InverseGradient& op) {
  const Var left = ops::Matmul(op.output, op.output.grad(), {.trans_x = true});
  op.input.Give(ops::Scale(ops::Matmul(left, op.output, {.trans_y = true}), {.scale = -1}));
}

void Differentiate(const AnyDeterminantGradient& op) {
  const Var d_logarithm = op.attrs.kind == AnyDeterminantKind::kDeterminant
                              ? ops::ElementwiseMul(op.out.grad(), op.out)
                              : ops::Slice(op.out.grad(), {0}, {1}, {2}, {.decrease_axis = {0}});
  op.input.Give(ops::ElementwiseMul(TransposeMatrices(ops::Inverse(op.input)),
                                    ops::Unsqueeze(d_logarithm, {-1, -1})));
}

// As in Paddle, the gradient is symmetric, so that a step along it keeps X so.
void Differentiate(const CholeskyGradient& op) {
  const auto lower = [&](const Var& x) { return op.attrs.upper ? TransposeMatrices(x) : x; };
  const Var factor = lower(op.out);
  const auto divide = [&](const Var& x) {
    return ops::TriangularSolve(factor, x, {.upper = false, .transpose = true});
  };
  const Var product = ops::Matmul(factor, lower(op.out.grad()), {.trans_x = true});
  const Var twice_triangle =
      ops::ElementwiseAdd(ops::TrilTriu(product), ops::TrilTriu(product, {.diagonal = -1}));
  const Var twice = divide(TransposeMatrices(divide(twice_triangle)));
  op.x.Give(ops::Scale(ops::ElementwiseAdd(twice, TransposeMatrices(twice)), {.scale = 0.25}));
}

}  // namespace lode::kernels
