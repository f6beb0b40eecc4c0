// The gradients of ops whose results are elements of their input.
#include "ops/ops.h"
#include "ops/reduce/gradients.h"

namespace lode::kernels {
namespace {

void GiveToPicked(const ForwardInput& x, const Var& positions, const Var& gradient, int64_t axis) {
  x.Give(x.shape().rank() == 0 ? gradient
                               : ops::PutAlongAxis(ops::FillAnyLike(x), positions, gradient, axis,
                                                   {.reduce = "add"}));
}

}  // namespace

void Differentiate(const RunningExtremeGradient& op) {
  GiveToPicked(op.x, op.indices, op.out.grad(), op.attrs.axis);
}

void Differentiate(const ModeGradient& op) {
  const auto kept = [&](const Var& result) {
    const bool has_axis = op.attrs.keepdim || op.x.shape().rank() == 0;
    return has_axis ? result : ops::Unsqueeze(result, {op.attrs.axis});
  };
  GiveToPicked(op.x, kept(op.indices), kept(op.out.grad()), op.attrs.axis);
}

}  // namespace lode::kernels
