// Where the examples of a batch go in gathers and scatters.

#include "framework/op/batch_rule.h"
#include "ops/indexing/args.h"

namespace lode::kernels {

void FollowGather(BatchCall& call) {
  if (!call.IsFixed("axis")) return;
  BatchOperand& x = *call.input("X");
  BatchOperand& index = *call.input("Index");
  const int axis = WrapAxis(call.attrs_as<AxisGatherAttrs>().axis, x.rank());
  if (!index.has_examples()) return FollowReduction(call, {axis}, /*keep=*/index.rank() > 0);
  if (index.axis() == 0) x.has_examples() ? call.Mix(index, axis) : call.Follow(index, axis);
}

void FollowMaskedSelect(BatchCall& call) {
  if (call.first().rank() == call.input("Mask")->rank()) FollowRows(call);
}

void FollowGatherNd(BatchCall& call) {
  BatchOperand& index = *call.input("Index");
  if (index.axis() == index.rank() - 1) return;
  call.first().has_examples() ? call.Mix(index, index.axis()) : call.Follow(index, index.axis());
}

void FollowTakeAlongAxis(BatchCall& call) {
  const BatchOperand& index = *call.input("Index");
  const int axis = index.axis();
  if (axis == WrapAxis(call.attrs_as<TakeAlongAxisAttrs>().axis, index.rank()) ||
      !call.Follow({"Input", "Index"}, axis, axis)) {
    call.Mix(index, axis);
  }
}

void FollowPutAlongAxis(BatchCall& call) {
  const BatchOperand& x = call.first();
  const int axis = x.axis();
  const bool one_value = call.input("Value")->shape.numel() == 1;
  if (axis == WrapAxis(call.attrs_as<PutAlongAxisAttrs>().axis, x.rank()) ||
      !(one_value ? call.Follow({"Input", "Index"}, axis, axis)
                  : call.Follow({"Input", "Index", "Value"}, axis, axis))) {
    call.Mix(x, axis);
  }
}

}  // namespace lode::kernels
