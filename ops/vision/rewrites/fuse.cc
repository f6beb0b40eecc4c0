// Gives each convolution the elementwise work around it.
#include "ops/elementwise/rewrites/activation.h"
#include "ops/elementwise/rewrites/match_arithmetic.h"
#include "ops/passes.h"
#include "ops/vision/rewrites/channel_map.h"
#include "ops/vision/rewrites/convolution.h"
#include "ops/vision/rewrites/layout_rules.h"

namespace lode::kernels {
namespace {

// Takes in the ops that follow a convolution, in the order of its epilogue.
class EpilogueFusion {
 public:
  EpilogueFusion(Graph& graph, Node& node, const Convolution& conv)
      : graph_(graph), conv_(conv), chain_{&node} {}

  void Run() {
    if (conv_.foldable()) FoldIntoWeights();
    if (conv_.bias == nullptr) TakeBias();
    TakeResidual();
    TakeActivation();
    TakeUniformMap();
    if (conv_.residual == nullptr) conv_.residual_last = TakeResidual();
    conv_.Replace(graph_, chain_);
  }

 private:
  Node& last() const { return *chain_.back(); }
  void Extend(const ChannelMap& map) {
    chain_.insert(chain_.end(), map.nodes.begin(), map.nodes.end());
  }

  void FoldIntoWeights() {
    const ChannelMap map = ChannelMap::ToFold(graph_, last(), conv_.bias);
    Extend(map);
    const WeightArithmetic w = {graph_, last()};
    conv_.filter = conv_.ScaledFilter(graph_, last(), map.scale, /*of_inputs=*/false);
    if (map.shift != nullptr) conv_.bias = w.Spread(map.shift, conv_.spec.out_channels, 0);
  }

  // One that cannot be folded, as in training.
  void TakeBias() {
    Node* sum = Graph::SoleReader(last());
    if (sum == nullptr || !sum->Is("elementwise_add")) return;
    Value* bias = ColumnOperand(*sum, last().output());
    if (bias == nullptr || bias == last().output()) return;
    conv_.bias = graph_.Insert(*sum, "reshape2", {{"X", {bias}}},
                               {{"shape", std::vector<int64_t>{conv_.spec.out_channels}}});
    chain_.push_back(sum);
  }

  bool TakeResidual() {
    Node* sum = Graph::SoleReader(last());
    if (sum == nullptr || !sum->Is("elementwise_add") || !IsImage(sum->output())) return false;
    const Value* own = last().output();
    Value* other = sum->input(sum->input("X") == own ? "Y" : "X");
    if (!IsImage(other)) return false;
    for (int axis = 0; axis < 4; ++axis) {  // A sum that is sure to broadcast gains nothing.
      if ((other->type.shape[axis] == 1) != (own->type.shape[axis] == 1)) return false;
    }
    conv_.residual = other;
    chain_.push_back(sum);
    return true;
  }

  void TakeActivation() {
    Node* next = Graph::SoleReader(last());
    const std::optional<simd::Activation> activation = next ? ActivationOf(*next) : std::nullopt;
    if (!activation) return;
    conv_.activation = *activation;
    chain_.push_back(next);
  }

  void TakeUniformMap() {
    const ChannelMap map = ChannelMap::ToEndWith(graph_, last());
    if (map.channels() != 1) return;
    conv_.scale = map.scale;
    conv_.shift = map.shift;
    Extend(map);
  }

  Graph& graph_;
  Convolution conv_;
  std::vector<Node*> chain_;
};

void FuseIntoOnePass(Graph& graph, ChannelMap map, Value* x) {
  const int64_t channels = map.channels();
  Node* next = Graph::SoleReader(*map.nodes.back());
  const std::optional<simd::Activation> activation = next ? ActivationOf(*next) : std::nullopt;
  if (activation) map.nodes.push_back(next);
  if (map.nodes.size() == 1 && !map.nodes[0]->Is("batch_norm")) return;
  const WeightArithmetic w = {graph, *map.nodes.back()};
  graph.Fuse(map.nodes, "scale_channels",
             {{"X", {x}},
              {"Offset", {w.Spread(map.offset, channels, 0)}},
              {"Scale", {w.Spread(map.scale, channels, 1)}},
              {"Shift", {w.Spread(map.shift, channels, 0)}}},
             {{"activation", Attribute::Opaque(activation.value_or(simd::Activation{}))}});
}

}  // namespace

void FuseConvolutions(Graph& graph) {
  graph.ForEach([&](Node& node) {
    const std::optional<Convolution> conv = Convolution::Of(node);
    if (conv && !node.Is("packed_conv2d")) EpilogueFusion(graph, node, *conv).Run();
  });
}

void FuseRounding(Graph& graph) {
  graph.ForEach("packed_conv2d", [&](Node& node) {
    Convolution conv = *Convolution::Of(node);
    Node* next = Graph::SoleReader(node);
    if (conv.grid != nullptr || next == nullptr || !next->Is("round_to_grid")) return;
    conv.grid = next->input("Grid");
    conv.Replace(graph, {&node, next});
  });
}

void FuseChannelMaps(Graph& graph) {
  graph.ForEach([&](Node& node) {
    if (node.stable || node.inputs.empty() || node.inputs[0].empty()) return;
    Value* x = IsBinary(node) && node.input("X")->stable ? node.input("Y") : node.inputs[0][0];
    if (!IsImage(x)) return;
    const ChannelMap map = ChannelMap::ToApply(graph, node, x);
    if (map.channels() > 1) FuseIntoOnePass(graph, map, x);
  });
}

}  // namespace lode::kernels
