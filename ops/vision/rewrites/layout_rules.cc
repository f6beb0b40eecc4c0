#include "ops/vision/rewrites/layout_rules.h"

#include <algorithm>

#include "framework/base/status.h"

namespace lode::kernels {

bool IsImage(const Value* value) {
  return value->typed && value->type.rank() == 4 && value->type.lod.empty();
}

bool IsGate(const Value* value) {
  return value->Is(DType::kFloat32) && IsImage(value) && value->type.shape.Product(1, 3) == 1;
}

bool IsBinary(const Node& node) { return node.def->layout.broadcasts; }

std::optional<Node> ForwardOf(const Node& node) {
  const OpDef* def = node.def->forward;
  if (def == nullptr) return std::nullopt;
  if (node.has_run_time_attrs()) return std::nullopt;  // Then inference has checked nothing yet.
  const int result = node.def->InputIndex(Cat(def->outputs[0].name, kGradientSuffix));
  const auto typed = [](const std::vector<Value*>& slot) {
    return std::ranges::all_of(slot, &Value::typed);
  };
  if (result < 0 || !std::ranges::all_of(node.inputs, typed)) return std::nullopt;
  Node forward = node;
  forward.def = def;
  forward.inputs.clear();
  for (const SlotDef& slot : def->inputs) {
    forward.inputs.push_back(node.inputs[node.def->InputIndex(slot.name)]);
  }
  forward.outputs = {node.inputs[result]};
  return forward;
}

bool WantsChannelsLast(const Node& node) {
  if (!node.def->layout.preferred) return false;
  const bool has_filter = node.def->InputIndex("Filter") >= 0;
  return node.inputs[0][0]->Is(DType::kFloat32) &&
         (!has_filter || node.input("Filter")->type.shape.known());
}

std::optional<AttrMap> ChannelsLastAttrs(const Node& node) {
  if (IsBinary(node)) return AttrMap{{"axis", -1}};
  const auto rule = node.def->layout.channels_last;
  if (rule == nullptr || !std::ranges::all_of(node.inputs[0], IsImage)) return std::nullopt;
  return rule(node);
}

}  // namespace lode::kernels
