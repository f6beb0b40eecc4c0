#include "ops/transforms/gradients/gradient.h"

#include <algorithm>

#include "framework/analysis/roles.h"
#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "framework/op/backward_slots.h"
#include "ops/ops.h"

namespace lode {
namespace {

// What goes into a slot of the backward op.
std::vector<Var> BackwardArguments(const GradientCall& call, const SlotDef& slot) {
  const OpDef& def = call.def;
  // Naming a value only for its shape would keep the ops around it from being fused.
  const bool one_shape = def.traits.in_place && def.outputs.size() == 1 && !def.inputs[0].list &&
                         (def.inputs.size() == 1 || def.inputs[1].attr >= 0);
  if (one_shape && slot.shape_only && !slot.reads_lod) return {call.outputs[0][0].grad()};
  if (def.InputIndex(slot.name) >= 0) return call.Input(slot.name);
  const bool is_gradient = slot.name.ends_with(kGradientSuffix);
  const auto& outputs = call.outputs[def.OutputIndex(ForwardName(slot))];
  if (slot.optional && std::ranges::none_of(outputs, &ForwardOutput::reached)) return {};
  std::vector<Var> arguments;
  arguments.reserve(outputs.size());
  for (const ForwardOutput& output : outputs) {
    arguments.push_back(is_gradient ? output.grad() : Var(output));
  }
  return arguments;
}

}  // namespace

Var ForwardOutput::grad() const { return reached() ? gradient_ : ops::FillAnyLike(*this); }

std::vector<Var> GradientCall::Input(std::string_view slot) const {
  const std::vector<ForwardInput>& vars = inputs.at(def.InputIndex(slot));
  if (vars.empty() || !vars[0].valid()) return {};
  return {vars.begin(), vars.end()};
}

void GradientCall::AppendBackwardOp() const {
  const OpDef& backward = *def.backward;
  OpDesc desc = {std::string(backward.type), {}, {}, op.attrs};
  desc.attrs.erase("op_callstack");
  desc.attrs.erase(internal::kRoleAttr);
  for (const SlotDef& slot : backward.inputs) {
    const auto attr = desc.attrs.find(slot.name);
    const bool in_attr = attr != desc.attrs.end() && attr->second.names_variables();
    if (in_attr) attr->second.strings.clear();
    for (const Var& var : BackwardArguments(*this, slot)) {
      (in_attr ? attr->second.strings : desc.inputs[std::string(slot.name)]).push_back(var.name());
    }
  }
  internal::BlockWriter writer(builder);
  for (const SlotDef& slot : backward.outputs) {
    const auto& vars = inputs[def.InputIndex(ForwardName(slot))];
    if (std::ranges::none_of(vars, &ForwardInput::wanted)) continue;
    for (const ForwardInput& input : vars) {
      const Var gradient = writer.Declare(Cat(backward.type, ".tmp"), input.desc());
      desc.outputs[std::string(slot.name)].push_back(gradient.name());
      input.Give(gradient);
    }
  }
  if (!desc.outputs.empty()) writer.Append(std::move(desc));
}

void GradientCall::Refuse(std::string_view when) const {
  builder.Fail(Error(absl::StatusCode::kUnimplemented, "cannot differentiate ", op.type,
                     ": it has no gradient ", when,
                     "; set stop_gradient on its result to treat that as a constant"),
               where);
}

}  // namespace lode
