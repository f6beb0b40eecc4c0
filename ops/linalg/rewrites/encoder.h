// Finds the encoder of a transformer, and what the rest of the graph reads of it.
#pragma once

#include <optional>
#include <unordered_set>
#include <vector>

#include "framework/graph/graph.h"

namespace lode::kernels {

// Where an attention's queries or keys come from.
struct Projection {
  Node* linear;
  Node* norm;     // The layer_norm before that, or null if it reads the encoder's input.
  double factor;  // Of the scales after it.
};

// Nodes that follow from one [batch, steps, width] input and from weights. Each works on every
// position alone, but for the attentions, whose queries, keys and values all come from among them.
struct Encoder {
  struct Attention {
    Node* node;
    Projection query;
    Projection key;
  };

  // The largest one that has `attention` as its first.
  static std::optional<Encoder> Around(Graph& graph, Node& attention);

  Value* input = nullptr;
  std::vector<Node*> nodes = {};  // In the graph's order.
  std::vector<Attention> attentions = {};
  std::unordered_set<const Value*> values = {};  // The input, and all that the nodes compute.
  // The values that an attention leads to, in the encoder or beyond it.
  std::unordered_set<const Value*> attended = {};
};

// The positions of an encoder's results that can affect the program's.
struct WantedPositions {
  // None if some reader may need them all.
  static std::optional<WantedPositions> Of(const Encoder& encoder);

  std::vector<Value*> results = {};  // What leaves the encoder after an attention.
  std::vector<int64_t> starts = {};  // Slices of the steps.
  std::vector<int64_t> ends = {};
  std::vector<Value*> factors = {};  // A result is read only where one of these is not zero.
};

}  // namespace lode::kernels
