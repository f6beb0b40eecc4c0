#include "ops/vision/rewrites/channel_map.h"

#include <algorithm>

#include "ops/math/pattern.h"
#include "ops/vision/norm.h"

namespace lode::kernels {
namespace {

Value* Binary(const WeightArithmetic& w, std::string_view type, Value* a, Value* b) {
  return w.graph.Insert(w.anchor, type, {{"X", {a}}, {"Y", {b}}});
}

Value* Negated(const WeightArithmetic& w, Value* vector) { return w.Times(vector, w.Constant(-1)); }

std::optional<ChannelMap> MapOfBatchNorm(const WeightArithmetic& w, const Node& node, Value* x) {
  const auto& attrs = node.attrs_as<BatchNormAttrs>();
  if (!UsesStoredStatistics(attrs) || attrs.data_layout != ImageLayout::kNhwc ||
      node.input("X") != x)
    return std::nullopt;
  for (const char* slot : {"Mean", "Variance", "Scale", "Bias"}) {
    const Value* weight = node.input(slot);
    if (weight == nullptr) continue;
    // Inference has compared them only with the channels of X, which may be unknown.
    const Shape& shape = weight->type.shape;
    if (!weight->stable || !shape.known() || shape != node.input("Mean")->type.shape)
      return std::nullopt;
  }
  Value* variance = w.Plus(node.input("Variance"), w.Constant(attrs.epsilon));
  Value* scale =
      w.Times(w.graph.Insert(w.anchor, "rsqrt", {{"X", {variance}}}), node.input("Scale"));
  return ChannelMap{scale,
                    w.Plus(Negated(w, w.Times(node.input("Mean"), scale)), node.input("Bias"))};
}

std::optional<ChannelMap> MapOfArithmetic(const WeightArithmetic& w, const Node& node, Value* x) {
  const bool x_first = node.input("X") == x;
  Value* other = node.input(x_first ? "Y" : "X");
  if (!other->stable || (other->type.numel() != 1 && ColumnOperand(node, x) == nullptr)) return {};
  if (other->type.rank() != 1) {
    other = w.graph.Insert(w.anchor, "reshape2", {{"X", {other}}},
                           {{"shape", std::vector<int64_t>{other->type.numel()}}});
  }
  if (node.Is("elementwise_add")) return ChannelMap{.shift = other};
  if (node.Is("elementwise_mul")) return ChannelMap{.scale = other};
  if (node.Is("elementwise_sub")) {
    return x_first ? ChannelMap{.shift = Negated(w, other)} : ChannelMap{w.Constant(-1), other};
  }
  if (!node.Is("elementwise_div") || !x_first) return std::nullopt;
  return ChannelMap{.scale = Binary(w, "elementwise_div", w.Constant(1), other)};
}

std::optional<ChannelMap> MapOfNode(Graph& graph, Node& node, Value* x) {
  if (node.stable || node.output() == nullptr || !x->Is(DType::kFloat32, 4) ||
      !Interchangeable(*node.output(), *x)) {
    return std::nullopt;
  }
  const WeightArithmetic w = {graph, node};
  if (const std::optional<Affine> affine = AffineOf(node)) {
    return ChannelMap{affine->scale == 1 ? nullptr : w.Constant(static_cast<float>(affine->scale)),
                      affine->shift == 0 ? nullptr : w.Constant(static_cast<float>(affine->shift))};
  }
  if (node.Is("batch_norm")) return MapOfBatchNorm(w, node, x);
  return node.def->type.starts_with("elementwise_") ? MapOfArithmetic(w, node, x) : std::nullopt;
}

}  // namespace

Value* WeightArithmetic::Times(Value* a, Value* b) const {
  if (a == nullptr || b == nullptr) return a == nullptr ? b : a;
  return Binary(*this, "elementwise_mul", a, b);
}

Value* WeightArithmetic::Plus(Value* a, Value* b) const {
  if (a == nullptr || b == nullptr) return a == nullptr ? b : a;
  return Binary(*this, "elementwise_add", a, b);
}

// As an op, a large one waits for the run and counts towards its memory.
Value* WeightArithmetic::Constant(float value, int64_t count) const {
  return graph.Insert(
      anchor, "fill_constant", {},
      {{"shape", std::vector<int64_t>{count}}, {"dtype", DType::kFloat32}, {"value", value}});
}

Value* WeightArithmetic::Spread(Value* vector, int64_t channels, float neutral) const {
  if (vector == nullptr) return Constant(neutral, channels);
  return vector->type.numel() == channels ? vector : Times(vector, Constant(1, channels));
}

ChannelMap ChannelMap::From(Graph& graph, Node* first, Value* x) {
  ChannelMap whole;
  for (Node* node = first; node != nullptr; node = Graph::SoleReader(*node)) {
    const std::optional<ChannelMap> step = MapOfNode(graph, *node, x);
    if (!step) break;
    const WeightArithmetic w = {graph, *node};
    Value* scale = w.Times(whole.scale, step->scale);
    Value* shift = w.Plus(whole.shift ? w.Times(whole.shift, step->scale) : nullptr, step->shift);
    // Weights that disagree on the number of channels are left for their own ops to report.
    if ((scale != nullptr && !scale->typed) || (shift != nullptr && !shift->typed)) break;
    whole.scale = scale;
    whole.shift = shift;
    whole.nodes.push_back(node);
    x = node->output();
  }
  return whole;
}

bool ChannelMap::uniform() const {
  return (scale == nullptr || scale->type.numel() == 1) &&
         (shift == nullptr || shift->type.numel() == 1);
}

}  // namespace lode::kernels
