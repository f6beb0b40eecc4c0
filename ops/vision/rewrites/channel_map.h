// Runs of ops that together give (x + offset) * scale + shift, for weights that vary at most by
// channel.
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

// Each of these finds the longest such run of ops on images that have their channels last. The run
// is empty if there is no such op.
struct ChannelMap {
  // What follows a convolution and can go into its filter and `bias`. The map has no offset, and
  // its shift includes the bias.
  static ChannelMap ToFold(Graph& graph, const Node& convolution, Value* bias);
  // What follows `node` and is no more than a product and then a sum.
  static ChannelMap ToEndWith(Graph& graph, const Node& node);
  // What starts with `first` applied to `x`, and is no more than a sum, a product and a sum.
  static ChannelMap ToApply(Graph& graph, Node& first, Value* x);

  bool empty() const { return nodes.empty(); }
  // 1 if the map is the same for all channels, and kUnknown if its stages disagree.
  int64_t channels() const;

  Value* offset = nullptr;
  Value* scale = nullptr;
  Value* shift = nullptr;
  std::vector<Node*> nodes = {};
};

}  // namespace lode::kernels
