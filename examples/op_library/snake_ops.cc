// An op library with the activation snake(x) = x + sin(alpha * x)^2 / alpha.
#include <cmath>

#include "lode/lode.h"

namespace {

absl::Status Infer(const lode::KernelCall& call) {
  if (call.attr("alpha").floats[0] == 0) return absl::InvalidArgumentError("alpha must not be 0");
  call.outputs[0]->ShapeLike(*call.inputs[0]);
  return absl::OkStatus();
}

absl::Status Run(const lode::KernelCall& call) {
  const auto alpha = static_cast<float>(call.attr("alpha").floats[0]);
  const auto* x = call.inputs[0]->as<float>();
  auto* out = call.outputs[0]->as<float>();
  for (int64_t i = 0, count = call.inputs[0]->numel(); i < count; ++i) {
    const float wave = std::sin(alpha * x[i]);
    out[i] = x[i] + wave * wave / alpha;
  }
  return absl::OkStatus();
}

std::vector<lode::Var> Gradient(const lode::GradientInputs& op) {
  const double alpha = op.attrs.at("alpha").floats[0];
  return {op.output_gradients[0] * (1 + lode::ops::Sin(op.inputs[0] * (2 * alpha)))};
}

}  // namespace

LODE_OP_LIBRARY(ops) {
  ops.push_back({.type = "snake",
                 .inputs = {{"X"}},
                 .attrs = {{"alpha", 1.0F}},
                 .infer = Infer,
                 .run = Run,
                 .gradient = Gradient,
                 .row_by_row = true});
}
