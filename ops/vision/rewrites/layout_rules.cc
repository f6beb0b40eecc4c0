#include "ops/vision/rewrites/layout_rules.h"

#include <algorithm>

#include "framework/op/registry.h"
#include "ops/math/args.h"
#include "ops/shape/args.h"
#include "ops/vision/args.h"

namespace lode::kernels {
namespace {

using Changes = std::optional<AttrMap>;

bool ComesFromTensor(const Node& node, std::string_view attr) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const int index = node.def->inputs[i].attr;
    if (index >= 0 && node.def->attrs[index].name == attr && !node.inputs[i].empty()) return true;
  }
  return false;
}

int64_t MovedAxis(int64_t axis) {
  constexpr int64_t kPositions[] = {0, 3, 1, 2};
  return kPositions[WrapAxis(axis, 4)];
}

Changes WithAxis(const Node& node, const char* name, int64_t axis) {
  if (ComesFromTensor(node, name)) return std::nullopt;
  return AttrMap{{name, MovedAxis(axis)}};
}

Changes WithAxes(const Node& node, const char* name, std::vector<int64_t> axes) {
  // Inference does not check a list that other attributes overrule.
  const auto outside = [](int64_t axis) { return axis < -4 || axis >= 4; };
  if (ComesFromTensor(node, name) || std::ranges::any_of(axes, outside)) return std::nullopt;
  std::transform(axes.begin(), axes.end(), axes.begin(), MovedAxis);
  return AttrMap{{name, axes}};
}

Changes WithFormat(const Node& node, const char* name) {
  const auto given = node.attrs.find(name);
  if (given != node.attrs.end() && given->second.strings == std::vector<std::string>{"NHWC"})
    return std::nullopt;
  return AttrMap{{name, "NHWC"}};
}

Changes ReductionChanges(const Node& node) {
  const auto& attrs = node.attrs_as<ReduceAttrs>();
  Changes changes = WithAxes(node, "dim", attrs.dim);
  if (attrs.reduce_all || !changes) return std::nullopt;
  bool reduced[4] = {};
  for (const int64_t axis : attrs.dim) reduced[WrapAxis(axis, 4)] = true;
  // The axes that remain must not change their order.
  if (!attrs.keep_dim && !reduced[1] && !(reduced[2] && reduced[3])) return std::nullopt;
  return changes;
}

Changes PreluChanges(const Node& node) {
  const auto& attrs = node.attrs_as<PreluAttrs>();
  if (attrs.mode == PreluMode::kAll) return AttrMap{};
  if (attrs.mode != PreluMode::kChannel || attrs.data_format != PreluFormat::kNchw) return {};
  return AttrMap{{"data_format", "NHWC"}};
}

Changes ShapeOpChanges(const Node& node) {
  if (node.Is("concat")) return WithAxis(node, "axis", node.attrs_as<ConcatAttrs>().axis);
  if (node.Is("split")) return WithAxis(node, "axis", node.attrs_as<SplitAttrs>().axis);
  if (node.Is("slice") || node.Is("strided_slice")) {
    const auto& attrs = node.attrs_as<SlicingAttrs>();
    return attrs.decrease_axis.empty() ? WithAxes(node, "axes", attrs.axes) : std::nullopt;
  }
  if (node.Is("pad")) {
    std::vector<int64_t> paddings = node.attrs_as<PaddingAttrs>().paddings;
    if (ComesFromTensor(node, "paddings") || paddings.size() != 8) return std::nullopt;
    std::rotate(paddings.begin() + 2, paddings.begin() + 4, paddings.end());
    return AttrMap{{"paddings", paddings}};
  }
  const bool has_format = node.Is("pad2d") || node.Is("pixel_shuffle") ||
                          node.Is("pixel_unshuffle") || node.Is("channel_shuffle");
  return has_format ? WithFormat(node, "data_format") : std::nullopt;
}

}  // namespace

bool IsImage(const Value* value) {
  return value->typed && value->type.rank() == 4 && value->type.lod.empty();
}

bool IsGate(const Value* value) {
  return value->Is(DType::kFloat32) && IsImage(value) && value->type.shape.Product(1, 3) == 1;
}

// All the variants of a schema entry share its functions.
bool IsVariantOf(const Node& node, std::string_view type) {
  return node.def->infer == FindOp(type)->infer;
}

bool IsBinary(const Node& node) { return IsVariantOf(node, "elementwise_add"); }

std::optional<Node> ForwardOf(const Node& node) {
  const OpDef* def = FindOp(node.def->type.substr(0, node.def->type.rfind("_backward")));
  if (def == nullptr || def->backward != node.def) return std::nullopt;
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
  const bool convolves = IsVariantOf(node, "conv2d") && node.input("Filter")->type.shape.known();
  return (convolves || node.Is("pool2d") || IsVariantOf(node, "nearest_interp_v2")) &&
         node.inputs[0][0]->Is(DType::kFloat32);
}

Changes ChannelsLastAttrs(const Node& node) {
  if (IsBinary(node)) return AttrMap{{"axis", -1}};
  if (!std::all_of(node.inputs[0].begin(), node.inputs[0].end(), IsImage)) return std::nullopt;
  if (IsVariantOf(node, "relu") || node.Is("scale") || node.Is("clip") || node.Is("sum") ||
      node.Is("assign") || node.Is("cast")) {
    return AttrMap{};
  }
  if (IsVariantOf(node, "conv2d") || node.Is("pool2d")) return WithFormat(node, "data_format");
  if (IsVariantOf(node, "nearest_interp_v2") || node.Is("batch_norm") || node.Is("group_norm")) {
    return WithFormat(node, "data_layout");
  }
  if (node.Is("instance_norm")) {  // It becomes a group_norm, which has a layout.
    const int64_t channels = node.input("X")->type.shape[1];
    return channels > 0 ? Changes({{"data_layout", "NHWC"}, {"groups", channels}}) : std::nullopt;
  }
  if (node.Is("prelu")) return PreluChanges(node);
  if (IsVariantOf(node, "softmax")) {
    return WithAxis(node, "axis", node.attrs_as<NormalizeAttrs>().axis);
  }
  if (IsVariantOf(node, "reduce_mean")) return ReductionChanges(node);
  return ShapeOpChanges(node);
}

}  // namespace lode::kernels
