#include "ops/vision/rewrites/channel_map.h"

#include <optional>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "ops/elementwise/rewrites/match_arithmetic.h"
#include "ops/vision/kernels/norm.h"

namespace lode::kernels {
namespace {

Value* Binary(const WeightArithmetic& w, std::string_view type, Value* a, Value* b) {
  return w.graph.Insert(w.anchor, type, {{"X", {a}}, {"Y", {b}}});
}

Value* Negated(const WeightArithmetic& w, Value* vector) { return w.Times(vector, w.Constant(-1)); }

// What one op does.
struct Step {
  ChannelMap map;
  bool exact = true;  // Whether the map rounds as the op does.
  // Folding spreads a step over sums of products, and so adds no more error than those have. That
  // suits trained weights. But a number in the program may be an epsilon or an origin, which only
  // works where it was put.
  bool foldable = true;
};

std::optional<Step> StepOfBatchNorm(const WeightArithmetic& w, const Node& node, Value* x) {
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
  return Step{{Negated(w, node.input("Mean")), scale, node.input("Bias")}};
}

std::optional<Step> StepOfArithmetic(const WeightArithmetic& w, const Node& node, Value* x) {
  const bool x_first = node.input("X") == x;
  Value* other = node.input(x_first ? "Y" : "X");
  if (!other->stable || (other->type.numel() != 1 && ColumnOperand(node, x) == nullptr)) return {};
  const auto step = [foldable = other->source != Value::Source::kConstant](
                        Value* scale, Value* shift, bool exact = true) {
    return Step{{.scale = scale, .shift = shift}, exact, foldable};
  };
  if (other->type.rank() != 1) {
    other = w.graph.Insert(w.anchor, "reshape2", {{"X", {other}}},
                           {{"shape", std::vector<int64_t>{other->type.numel()}}});
  }
  if (node.Is("elementwise_add")) return step(nullptr, other);
  if (node.Is("elementwise_mul")) return step(other, nullptr);
  if (node.Is("elementwise_sub")) {
    return x_first ? step(nullptr, Negated(w, other)) : step(w.Constant(-1), other);
  }
  if (!node.Is("elementwise_div") || !x_first) return std::nullopt;
  return step(Binary(w, "elementwise_div", w.Constant(1), other), nullptr, /*exact=*/false);
}

std::optional<Step> StepOf(const WeightArithmetic& w, const Node& node, Value* x) {
  if (node.stable || node.output() == nullptr || !x->Is(DType::kFloat32, 4) ||
      !Interchangeable(*node.output(), *x)) {
    return std::nullopt;
  }
  if (const std::optional<Affine> affine = AffineOf(node)) {
    const auto unless = [&](double neutral, double number) {
      return number == neutral ? nullptr : w.Constant(static_cast<float>(number));
    };
    return Step{{.scale = unless(1, affine->scale), .shift = unless(0, affine->shift)},
                affine->exact,
                affine->shift == 0 && IsModerate(affine->scale)};
  }
  if (node.Is("batch_norm")) return StepOfBatchNorm(w, node, x);
  return node.def->type.starts_with("elementwise_") ? StepOfArithmetic(w, node, x) : std::nullopt;
}

std::optional<ChannelMap> Folded(const WeightArithmetic& w, const ChannelMap& before,
                                 const Step& step) {
  if (!step.foldable) return std::nullopt;
  Value* shift = w.Plus(before.shift, step.map.offset);
  return ChannelMap{
      .scale = w.Times(before.scale, step.map.scale),
      .shift = w.Plus(shift ? w.Times(shift, step.map.scale) : nullptr, step.map.shift)};
}

// Gives each sum and product a stage of its own, so that nothing is reordered.
std::optional<ChannelMap> InOrder(const ChannelMap& before, const Step& step) {
  const ChannelMap& next = step.map;
  if (!step.exact) return std::nullopt;
  if (before.empty()) return next;
  if (next.offset != nullptr) return std::nullopt;
  if (next.scale == nullptr) {
    if (before.shift != nullptr) return std::nullopt;
    return ChannelMap{before.offset, before.scale, next.shift};
  }
  if (before.scale != nullptr) return std::nullopt;
  return ChannelMap{before.shift, next.scale, next.shift};
}

using JoinStep = absl::FunctionRef<std::optional<ChannelMap>(const WeightArithmetic&,
                                                             const ChannelMap&, const Step&)>;

ChannelMap LongestRun(Graph& graph, Node* first, Value* x, ChannelMap whole, JoinStep join) {
  for (Node* node = first; node != nullptr; node = Graph::SoleReader(*node)) {
    const WeightArithmetic w = {graph, *node};
    const std::optional<Step> step = StepOf(w, *node, x);
    std::optional<ChannelMap> joined = step ? join(w, whole, *step) : std::nullopt;
    // Weights that disagree on the number of channels are left for their own ops to report.
    if (!joined || !Known(joined->channels())) break;
    joined->nodes = std::move(whole.nodes);
    whole = *std::move(joined);
    whole.nodes.push_back(node);
    x = node->output();
  }
  return whole;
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

ChannelMap ChannelMap::ToFold(Graph& graph, const Node& convolution, Value* bias) {
  return LongestRun(graph, Graph::SoleReader(convolution), convolution.output(), {.shift = bias},
                    Folded);
}

ChannelMap ChannelMap::ToEndWith(Graph& graph, const Node& node) {
  return LongestRun(graph, Graph::SoleReader(node), node.output(), {},
                    [](const WeightArithmetic&, const ChannelMap& before, const Step& step) {
                      const std::optional<ChannelMap> map = InOrder(before, step);
                      return map && map->offset == nullptr ? map : std::nullopt;
                    });
}

ChannelMap ChannelMap::ToApply(Graph& graph, Node& first, Value* x) {
  return LongestRun(graph, &first, x, {},
                    [](const WeightArithmetic&, const ChannelMap& before, const Step& step) {
                      return InOrder(before, step);
                    });
}

int64_t ChannelMap::channels() const {
  int64_t count = 1;
  for (const Value* stage : {offset, scale, shift}) {
    if (stage == nullptr) continue;
    const int64_t own = stage->typed ? stage->type.numel() : kUnknown;
    if (!Known(own) || (own != 1 && count != 1 && own != count)) return kUnknown;
    if (own != 1) count = own;
  }
  return count;
}

}  // namespace lode::kernels
