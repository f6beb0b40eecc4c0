// Where the examples of a batch go in arrays and branches. An array has its elements' layout.
#include <algorithm>

#include "framework/op/batch_rule.h"
#include "ops/control/args.h"

namespace lode::kernels {

void FollowFirstInput(BatchCall& call) {
  BatchOperand& x = call.first();
  x.followed = true;
  call.output().layout = x.layout;
}

void FollowWriteToArray(BatchCall& call) {
  FollowFirstInput(call);
  BatchOperand* array = call.input("Array");
  if (array != nullptr) array->followed = array->layout == call.first().layout;
}

void FollowArrayLength(BatchCall& call) {
  for (BatchOperand& array : call.list("X")) array.followed = true;
}

void FollowArrayToTensor(BatchCall& call) {
  const auto [given, stacks] = call.attrs_as<TensorArrayToTensorAttrs>();
  BatchOperand& array = call.first();
  const int axis = WrapAxis(given, call.output().rank());
  if (!array.has_examples() || (!stacks && axis == array.axis())) return;
  array.followed = true;
  call.output().layout.axis = array.axis() + (stacks && axis <= array.axis() ? 1 : 0);
}

void FollowSelectInput(BatchCall& call) {
  const BatchLayout layout = call.first().layout;
  const auto agrees = [&](const BatchOperand& each) { return each.layout == layout; };
  if (!std::ranges::all_of(call.list("X"), agrees)) return;
  for (BatchOperand& each : call.list("X")) each.followed = true;
  call.output().layout = layout;
}

}  // namespace lode::kernels
