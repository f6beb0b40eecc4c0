// Joins runs of narrow convolutions, whose time goes to moving their images through memory.
#include <algorithm>

#include "ops/passes.h"
#include "ops/simd/conv/conv_chain.h"
#include "ops/vision/kernels/conv.h"
#include "ops/vision/rewrites/convolution.h"
#include "ops/vision/rewrites/layout_rules.h"

namespace lode::kernels {
namespace {

const ConvSpec& SpecOf(const Node* node) { return node->attrs_as<PackedConv2dAttrs>().spec; }

bool CanBeStage(const Node* node) {
  return node != nullptr && node->Is("packed_conv2d") && node->place.is_host() &&
         !IsGate(node->output());
}

// The images between the stages are never held whole, so no limit on memory bounds the time that
// they take. These two keep them near the size of the chain's input or of its output.
bool ReachesFar(const Slide& slide) {
  constexpr int64_t kMaxReach = 256;
  return std::max({slide.before, slide.after, slide.extent()}) > kMaxReach;
}

bool ShrinksWhatWasSpread(const std::vector<Node*>& stages, const ConvSpec& next) {
  return !next.transposed && std::max(next.y.stride, next.x.stride) > 1 &&
         std::ranges::any_of(stages, [](const Node* stage) { return SpecOf(stage).transposed; });
}

bool IsLight(const Node* node) {
  const ConvSpec& spec = SpecOf(node);
  return !ReachesFar(spec.y) && !ReachesFar(spec.x) && simd::SuitsChain(VectorFilter(spec));
}

// A pointwise filter of any size can end a chain, as it is read again for each block of pixels
// anyway.
std::vector<Node*> StagesFrom(Node& first) {
  std::vector<Node*> stages = {&first};
  while (stages.size() < ChainSpec::kMaxStages && IsLight(stages.back()) &&
         stages.back()->input("Residual") == nullptr) {
    Node* next = Graph::SoleReader(*stages.back());
    if (!CanBeStage(next) || next->input("Input") != stages.back()->output()) break;
    if (!IsLight(next) && !SpecOf(next).pointwise()) break;
    if (ShrinksWhatWasSpread(stages, SpecOf(next))) break;
    stages.push_back(next);
  }
  return stages;
}

}  // namespace

void ChainConvolutions(Graph& graph) {
  graph.ForEach([&](Node& first) {
    if (!CanBeStage(&first)) return;
    const std::vector<Node*> stages = StagesFrom(first);
    if (stages.size() == 1) return;
    Value* absent = graph.AddConstant(Tensor());
    ChainSpec chain;
    std::vector<Value*> weights;
    for (const Node* stage : stages) {
      const Convolution conv = *Convolution::Of(*stage);
      for (Value* weight : {conv.filter, conv.bias, conv.scale, conv.shift, conv.grid}) {
        weights.push_back(weight != nullptr ? weight : absent);
      }
      chain.specs[chain.count] = conv.spec;
      chain.activations[chain.count++] = conv.activation;
      chain.residual_last = conv.residual_last;
    }
    graph.Fuse(stages, "conv_chain",
               {{"Input", {first.input("Input")}},
                {"Weights", weights},
                {"Residual", {stages.back()->input("Residual")}}},
               {{"stages", Attribute::Opaque(chain)}});
  });
}

}  // namespace lode::kernels
