#include "ops/elementwise/gradients.h"
#include "ops/elementwise/gradients/unbroadcast.h"
#include "ops/elementwise/kernels/broadcast.h"
#include "ops/ops.h"
#include "ops/reduce/gradients.h"

namespace lode::kernels {

Var SumOverBroadcast(const Var& terms, const Var& input, const Shape& other, int64_t axis) {
  const Shape& own = input.shape();
  bool may_stretch = own.rank() < other.rank();
  const Shape wanted = AlignedTo(own.rank(), may_stretch ? own : other, axis);
  for (int i = 0; i < own.rank(); ++i) may_stretch |= wanted[i] != 1 && Compatible(own[i], 1);
  return may_stretch ? ops::Unbroadcast(terms, input, {.axis = axis}) : terms;
}

// Sums and differences need neither input's values, so they do without the backward op.
void Differentiate(const BinaryGradient& op) {
  const Var d_out = op.out.grad();
  op.x.Give(SumOverBroadcast(d_out, op.x, op.y.shape(), op.attrs.axis));
  const Var d_y = SumOverBroadcast(d_out, op.y, op.x.shape(), op.attrs.axis);
  op.y.Give(op.attrs.kind == BinaryKind::kElementwiseSub ? ops::Scale(d_y, {.scale = -1}) : d_y);
}

void Differentiate(const ScaleGradient& op) {
  const std::vector<Var> factor = op.call.Input("ScaleTensor");
  if (factor.empty() && op.attrs.scale == 1) return op.x.Give(op.out.grad());
  op.x.Give(ops::Scale(op.out.grad(), {.scale = op.attrs.scale,
                                       .scale_tensor = factor.empty() ? Var() : factor[0]}));
}

void Differentiate(const SumGradient& op) {
  for (const ForwardInput& term : op.x) term.Give(op.out.grad());
}

void Differentiate(const CastGradient& op) { op.x.Give(ops::Cast(op.out.grad(), op.x.dtype())); }

void Differentiate(const WhereGradient& op) {
  const Var d_out = op.out.grad();
  const Var zeros = ops::FillAnyLike(d_out);
  op.x.Give(ops::Where(op.condition, d_out, zeros));
  op.y.Give(ops::Where(op.condition, zeros, d_out));
}

}  // namespace lode::kernels
