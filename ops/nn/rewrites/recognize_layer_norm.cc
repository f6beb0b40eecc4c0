// Recognises a layer norm over the last axis that a program spells out in simpler ops.
#include "ops/elementwise/rewrites/match_arithmetic.h"
#include "ops/nn/args.h"
#include "ops/passes.h"
#include "ops/reduce/args.h"

namespace lode::kernels {
namespace {

// Each of these takes a result, and returns what it was made from or null.

Value* MeanOverLastAxis(Pattern& pattern, Value* value) {
  const Node* mean = pattern.Producer(value, "reduce_mean");
  if (mean == nullptr) return nullptr;
  const auto& attrs = mean->attrs_as<ReduceAttrs>();
  const int rank = value->type.rank();
  const bool last = attrs.keep_dim && !attrs.reduce_all && attrs.dim.size() == 1 &&
                    WrapAxis(attrs.dim[0], rank) == rank - 1;
  return last ? mean->input("X") : nullptr;
}

Value* Centered(Pattern& pattern, Value* value) {
  const Node* difference = pattern.Producer(value, "elementwise_sub");
  if (difference == nullptr) return nullptr;
  Value* x = difference->input("X");
  return MeanOverLastAxis(pattern, difference->input("Y")) == x ? x : nullptr;
}

// The other input of the next op, if that is of this type and reads one weight for each column.
Value* TakeColumnWeights(Pattern& pattern, std::string_view type) {
  Node* next = Graph::SoleReader(pattern.last());
  Value* weights = next && next->Is(type) ? ColumnOperand(*next, pattern.last().output()) : nullptr;
  if (weights != nullptr) pattern.Extend(*next);
  return weights;
}

void FuseSpelledOutLayerNorm(Graph& graph, Node& node, Value* centered, Value* root) {
  Pattern pattern(node);
  const Node* deviation = pattern.Producer(root, node.Is("elementwise_div") ? "sqrt" : "rsqrt");
  if (deviation == nullptr) return;
  const Affine variance = pattern.Unwind(deviation->input("X"));
  Value* x = Centered(pattern, centered);
  if (x == nullptr || variance.scale != 1 || !Interchangeable(*node.output(), *x)) return;
  Value* squares = MeanOverLastAxis(pattern, variance.x);
  if (Centered(pattern, pattern.BaseOfPower(squares, 2)) != x) return;
  Value* scale = TakeColumnWeights(pattern, "elementwise_mul");
  Value* bias = TakeColumnWeights(pattern, "elementwise_add");
  graph.Fuse(pattern.nodes(), "layer_norm", {{"X", {x}}, {"Scale", {scale}}, {"Bias", {bias}}},
             {{"begin_norm_axis", -1}, {"epsilon", variance.shift}});
}

}  // namespace

void RecognizeLayerNorm(Graph& graph) {
  graph.ForEach([&](Node& node) {
    const bool product = node.Is("elementwise_mul");
    if (!product && !node.Is("elementwise_div")) return;
    FuseSpelledOutLayerNorm(graph, node, node.input("X"), node.input("Y"));
    if (product && !node.dead) {
      FuseSpelledOutLayerNorm(graph, node, node.input("Y"), node.input("X"));
    }
  });
}

}  // namespace lode::kernels
