// The ways in which a node uses a value.
#pragma once

#include <algorithm>

#include "framework/graph/graph.h"

namespace lode::internal {

enum class Use {
  kData,   // The kernel reads it, on the node's place.
  kHost,   // Inference reads it, on the host.
  kShape,  // Nothing reads more than its dtype, shape and LoD.
  kHeld,   // A control op takes it as a whole tensor, on whichever place it is.
};

inline Use UseOf(const Node& node, size_t input_slot) {
  const SlotDef& slot = node.def->inputs[input_slot];
  if (slot.host) return Use::kHost;
  return slot.shape_only ? Use::kShape : node.def->traits.control ? Use::kHeld : Use::kData;
}

// Calls visit(const Value&, Use) for each input.
template <class Visitor>
void ForEachInput(const Node& node, Visitor&& visit) {
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    for (const Value* value : node.inputs[slot]) visit(*value, UseOf(node, slot));
  }
}

template <class Visitor>
void ForEachOutput(const Node& node, Visitor&& visit) {
  for (const std::vector<Value*>& slot : node.outputs) {
    for (const Value* value : slot) visit(*value);
  }
}

// Whether a value is there before a call starts, as a weight, a constant or something made of them.
inline bool IsPrepared(const Value& value) {
  return value.stable || value.source == Value::Source::kScope;
}

// Whether a node computes the value in every call.
inline bool IsComputed(const Value& value) { return value.producer != nullptr && !value.stable; }

// Whether any node of the graph, or of its bodies, has been placed on a GPU.
inline bool HasGpuNodes(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    return node.place.is_gpu() || (node.body != nullptr && HasGpuNodes(*node.body));
  });
}

}  // namespace lode::internal
