// Loops and branches are differentiated by ops/transforms/gradients/reverse_sweep.cc.
#include "ops/autodiff/gradients.h"
#include "ops/control/gradients.h"
#include "ops/ops.h"
#include "ops/sequence/gradients.h"
#include "ops/shape/gradients.h"

namespace lode::kernels {

void Differentiate(const WriteToArrayGradient& op) {
  const auto [element, rest] = ops::TakeElementGradient(op.out.grad(), op.i);
  op.x.Give(ops::SettleGradient(element, op.x));
  op.array.Give(rest);
}

void Differentiate(const ReadFromArrayGradient& op) {
  op.x.Give(ops::ElementGradient(op.out.grad(), op.i));
}

void Differentiate(const TensorArrayToTensorGradient& op) {
  if (!op.out_index.valid()) return op.call.Refuse("without its output OutIndex");
  op.x.Give(ops::SplitGradient(op.out.grad(), op.out_index, static_cast<int>(op.attrs.axis),
                               op.attrs.use_stack));
}

void Differentiate(const LodTensorToArrayGradient& op) {
  const auto [ordered, sizes] = ops::OrderBySteps(op.x, op.rank_table);
  const Var d_ordered = ops::JoinGradient(op.out.grad(), sizes, ordered);
  const auto d_x = op.call.builder.AppendOp(
      "order_by_steps_backward",
      {{"X", {op.x}}, {"RankTable", {op.rank_table}}, {"Out@GRAD", {d_ordered}}}, {}, 1,
      op.call.where);
  if (!d_x.empty()) op.x.Give(d_x[0][0]);
}

void Differentiate(const ArrayToLodTensorGradient& op) {
  const auto [ordered, sizes] =
      ops::OrderBySteps(ops::ReshapeLike(op.out.grad(), op.out), op.rank_table);
  op.x.Give(ops::SplitGradient(ordered, sizes, 0, /*use_stack=*/false));
}

// As if the inputs were an array.
void Differentiate(const SelectInputGradient& op) {
  Var rest = ops::ElementGradient(op.out.grad(), op.mask);
  for (size_t i = 0; i < op.x.size(); ++i) {
    const Var position = ops::FillConstant(
        op.call.builder, {1}, {.dtype = DType::kInt64, .value = static_cast<double>(i)});
    const auto taken = ops::TakeElementGradient(rest, position);
    op.x[i].GiveCarried(taken.element);
    rest = taken.rest;
  }
}

void Differentiate(const IncrementGradient& op) { op.x.Give(op.out.grad()); }

}  // namespace lode::kernels
