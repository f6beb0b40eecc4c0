// Brings all spellings of a quantised layer to one: round_to_grid of its input, and from_levels of
// its weights.
#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "ops/elementwise/rewrites/activation.h"
#include "ops/elementwise/rewrites/match_arithmetic.h"
#include "ops/linalg/args.h"
#include "ops/passes.h"
#include "ops/quantization/args.h"
#include "ops/quantization/rewrites/copy_node.h"
#include "ops/vision/args.h"

namespace lode::kernels {
namespace {

struct Bounds {
  float low = -INFINITY;
  float high = INFINITY;
};

Bounds BoundsOfActivation(const simd::Activation& f) {
  using Kind = simd::Activation::Kind;
  if (f.kind == Kind::kClip || f.kind == Kind::kHardSigmoid) return {f.low, f.high};
  if (f.kind == Kind::kSigmoid) return {0, 1};
  // These three dip a little below zero.
  if (f.kind == Kind::kHardSwish) return {-0.251F * f.beta * f.beta * f.alpha};
  if (f.kind == Kind::kSwish && f.alpha > 0) return {-0.28F / f.alpha};
  if (f.kind == Kind::kGelu || f.kind == Kind::kGeluTanh) return {-0.171F};
  return {};
}

// Looks back through a few ops.
Bounds BoundsOf(const Value* value, int depth = 6) {
  const Node* node = value->producer;
  if (node == nullptr || depth == 0 || node->output() != value) return {};
  if (const auto activation = ActivationOf(*node)) return BoundsOfActivation(*activation);
  if (node->Is("round_to_grid"))
    return {node->attrs_as<RoundToGridAttrs>().least < 0 ? -INFINITY : 0};
  if (node->Is("elementwise_mul")) {
    Bounds x = BoundsOf(node->input("X"), depth - 1);
    Bounds gate = BoundsOf(node->input("Y"), depth - 1);
    const auto only_shrinks = [](Bounds factor) { return factor.low >= 0 && factor.high <= 1; };
    if (!only_shrinks(gate)) std::swap(x, gate);
    return only_shrinks(gate) ? Bounds{std::min(x.low, 0.0F)} : Bounds{};
  }
  if (!node->def->traits.view && !node->Is("transpose2") && !node->Is("pool2d") &&
      !node->Is("concat") && !node->Is("assign") && !node->def->type.starts_with("nearest_interp"))
    return {};
  float low = 0;  // Pooling may count its padding as zeros.
  for (const Value* input : node->inputs[0]) low = std::min(low, BoundsOf(input, depth - 1).low);
  return {low};
}

bool RunsOnCpuInEachCall(const Node& node) {
  return !node.stable && node.place == CPUPlace() && node.output()->typed;
}

bool IsOneWeight(const Value* scale) { return scale->stable && scale->type.numel() == 1; }

// Older models multiply levels by levels, and scale the sums afterwards.
void MoveScaleToWeights(Graph& graph, Node& node) {
  Node* product = node.input("X")->producer;
  const bool convolves = product != nullptr && product->Is("conv2d");
  if (product == nullptr || (!convolves && !product->Is("matmul_v2")) ||
      !RunsOnCpuInEachCall(node) || Graph::SoleReader(*product) != &node ||
      !node.input("Scale")->stable)
    return;
  Value* weights = product->inputs[1][0];
  if (!weights->stable || !weights->Is(DType::kFloat32, convolves ? 4 : 2) ||
      (convolves && product->input("Bias") != nullptr))
    return;
  const bool channels_first =
      convolves && product->attrs_as<ConvAttrs>().data_format != ImageLayout::kNhwc;
  const auto [axis, range] = node.attrs_as<FromLevelsAttrs>();
  if (axis >= 0 && axis != (channels_first ? 1 : node.output()->type.rank() - 1)) return;
  const int64_t columns = convolves || product->attrs_as<MatmulAttrs>().trans_y ? 0 : 1;
  Value* scaled =
      graph.Insert(node, "from_levels", {{"X", {weights}}, {"Scale", {node.input("Scale")}}},
                   {{"axis", axis < 0 ? axis : columns}, {"range", range}});
  Value* result = CopyWith(graph, *product, node, 1, {scaled});
  result->producer->TakeOriginsOf({&node});
  graph.Replace(node.output(), result);
}

bool IsRelu(const Node* node) { return node != nullptr && node->Is("relu"); }

class Quantizers {
 public:
  explicit Quantizers(Graph& graph) : graph_(graph) {}

  void Visit(Node& node) {
    if (!RunsOnCpuInEachCall(node) || node.attrs_as<ToLevelsAttrs>().axis >= 0 ||
        !IsOneWeight(node.input("Scale")))
      return;
    Node* back = Graph::SoleReader(node);
    const bool restores = back != nullptr && back->Is("from_levels") && back->output()->typed &&
                          back->attrs_as<FromLevelsAttrs>().axis < 0 &&
                          IsOneWeight(back->input("Scale"));
    std::vector<Node*> chain = {&node};
    if (restores) chain.push_back(back);
    Value* x = node.input("X");
    float least = BoundsOf(x).low;
    // A ReLU on either side is only a lowest level of zero.
    if (IsRelu(x->producer) && Graph::SoleReader(*x->producer) == &node) {
      chain.insert(chain.begin(), x->producer);
      x = x->producer->input("X");
    }
    if (Node* next = Graph::SoleReader(*chain.back()); IsRelu(next)) {
      chain.push_back(next);
      least = 0;
    }
    const auto [axis, highest, ties_to_even] = node.attrs_as<ToLevelsAttrs>();
    Value* unit = restores ? back->input("Scale") : nullptr;
    const float range = restores ? back->attrs_as<FromLevelsAttrs>().range : 1;
    // Each reader of a tensor may have been given a quantiser of its own.
    Value*& rounded = rounded_[{x, node.input("Scale"), unit, highest, ties_to_even, range, least}];
    if (rounded != nullptr && graph_.ComputeBefore(*chain.back(), {rounded}))
      return graph_.Replace(chain.back()->output(), rounded);
    Value* grid = graph_.Insert(
        *chain.back(), "make_grid", {{"Scale", {node.input("Scale")}}, {"Unit", {unit}}},
        {{"highest", highest}, {"ties_to_even", ties_to_even}, {"range", range}, {"least", least}});
    rounded = graph_.Fuse(chain, "round_to_grid", {{"X", {x}}, {"Grid", {grid}}},
                          {{"highest", highest}, {"least", least}});
  }

 private:
  Graph& graph_;
  std::map<std::tuple<Value*, Value*, Value*, float, bool, float, float>, Value*> rounded_;
};

bool Upsamples(const Value* value) {
  return value->producer != nullptr && value->producer->def->type.starts_with("nearest_interp");
}

// Rounding commutes with an upsampling. Before it, it has less to do and lets a pyramid be
// recognised.
void MoveBeforeUpsampling(Graph& graph, Node& round) {
  Node* mover = round.input("X")->producer;
  if (mover == nullptr || Graph::SoleReader(*mover) != &round ||
      !(Upsamples(mover->output()) ||
        (mover->Is("concat") && std::ranges::any_of(mover->inputs[0], Upsamples))))
    return;
  std::vector<Value*> parts;
  for (Value* part : mover->inputs[0]) parts.push_back(CopyWith(graph, round, round, 0, {part}));
  Value* moved = CopyWith(graph, *mover, round, 0, parts);
  graph.Replace(round.output(), moved);
  for (const Value* part : parts) MoveBeforeUpsampling(graph, *part->producer);
}

}  // namespace

void RecognizeQuantizers(Graph& graph) {
  // An op that only observed in training would stand in the way of fusions.
  graph.ForEach("assign", [&](Node& node) {
    const std::string_view type =
        node.origins.empty() ? "" : std::string_view(node.origins[0].type);
    if (type.ends_with("quantize_linear") || type == "moving_average_abs_max_scale")
      Bypass(graph, node, node.input("X"));
  });
  graph.ForEach("from_levels", [&](Node& node) { MoveScaleToWeights(graph, node); });
  Quantizers quantizers(graph);
  graph.ForEach("to_levels", [&](Node& node) { quantizers.Visit(node); });
  graph.ForEach("round_to_grid", [&](Node& node) { MoveBeforeUpsampling(graph, node); });
}

}  // namespace lode::kernels
