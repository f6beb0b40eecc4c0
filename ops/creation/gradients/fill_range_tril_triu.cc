#include "ops/autodiff/gradients.h"
#include "ops/creation/gradients.h"
#include "ops/ops.h"

namespace lode::kernels {
namespace {

// For an input that holds one number, perhaps of another dtype than the result's.
void GiveSum(const ForwardInput& number, const Var& terms) {
  if (!number.wanted()) return;
  const Var sum = ops::ReduceSum(terms, {.reduce_all = true});
  number.Give(ops::ReshapeLike(ops::Cast(sum, number.dtype()), number));
}

}  // namespace

void Differentiate(const TrilTriuGradient& op) {
  op.x.Give(ops::TrilTriu(op.out.grad(), {.diagonal = op.attrs.diagonal, .lower = op.attrs.lower}));
}

void Differentiate(const FillConstantGradient& op) { GiveSum(op.value_tensor, op.out.grad()); }

void Differentiate(const RangeGradient& op) {
  const Var positions = ops::Cumsum(ops::FillAnyLike(op.out, {.value = 1}), {.exclusive = true});
  GiveSum(op.start, op.out.grad());
  GiveSum(op.step, ops::ElementwiseMul(op.out.grad(), positions));
}

void Differentiate(const LinspaceGradient& op) {
  const auto share = [&](double of_start, double of_stop) {
    const auto end = [&](double value) {
      return ops::FillConstant(op.call.builder, {1}, {.value = value});
    };
    return ops::ElementwiseMul(op.out.grad(), ops::Linspace(end(of_start), end(of_stop), op.num,
                                                            {.dtype = op.attrs.dtype}));
  };
  GiveSum(op.start, share(1, 0));
  GiveSum(op.stop, share(0, 1));
}

}  // namespace lode::kernels
