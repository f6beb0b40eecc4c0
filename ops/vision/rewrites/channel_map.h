// Runs of ops that together give x * scale + shift, for weights that vary at most by channel.
#pragma once

#include <optional>
#include <vector>

#include "framework/graph/graph.h"

namespace lode::kernels {

// Arithmetic on stable vectors of one number or one for each channel, in which null stands for
// what changes nothing. It adds stable ops before `anchor`; those that nobody uses are pruned.
struct WeightArithmetic {
  Value* Times(Value* a, Value* b) const;
  Value* Plus(Value* a, Value* b) const;
  Value* Constant(float value, int64_t count = 1) const;
  // With one number for each channel. Null gives `neutral`.
  Value* Spread(Value* vector, int64_t channels, float neutral) const;

  Graph& graph;
  Node& anchor;
};

struct ChannelMap {
  // The longest run that starts with `first` applied to `x`, which has its channels last. It is
  // empty if `first` is null or no such op.
  static ChannelMap From(Graph& graph, Node* first, Value* x);
  // The same for what follows `node`.
  static ChannelMap After(Graph& graph, const Node& node) {
    return From(graph, Graph::SoleReader(node), node.output());
  }

  bool empty() const { return nodes.empty(); }
  bool uniform() const;  // The same for all channels.

  Value* scale = nullptr;
  Value* shift = nullptr;
  std::vector<Node*> nodes;
};

}  // namespace lode::kernels
