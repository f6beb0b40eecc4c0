#include "ops/nn/gradients.h"

namespace lode::kernels {

// The same seed draws the same mask again, so none is kept.
void Differentiate(const DropoutGradient& op) {
  ProgramBuilder::Inputs inputs = {{"X", {op.out.grad()}}};
  AttrMap attrs = op.call.op.attrs;
  const std::vector<Var> probability = op.call.Input("dropout_prob");
  if (!probability.empty()) attrs["dropout_prob"].strings = {probability[0].name()};
  if (op.seed.valid()) {
    inputs["Seed"] = {op.seed};
  } else if (probability.empty() && (op.attrs.dropout_prob == 0 || op.attrs.dropout_prob == 1)) {
    attrs["fix_seed"] = true;
  } else if (!op.attrs.is_test && !op.attrs.fix_seed) {
    return op.call.Refuse("with neither Seed nor fix_seed; build the program with Lode");
  }
  const auto outputs = op.call.builder.AppendOp("dropout", inputs, attrs, 1, op.call.where);
  if (!outputs.empty()) op.x.Give(outputs[0][0]);
}

}  // namespace lode::kernels
