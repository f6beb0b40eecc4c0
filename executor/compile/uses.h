// The ways in which a node uses a value.
#pragma once

#include "framework/graph/graph.h"

namespace lode::internal {

enum class Use {
  kData,   // The kernel reads it, on the node's place.
  kHost,   // Inference reads it, on the host.
  kShape,  // Nothing reads more than its dtype, shape and LoD.
};

inline Use UseOf(const SlotDef& slot) {
  return slot.host ? Use::kHost : slot.shape_only ? Use::kShape : Use::kData;
}

// Calls visit(const Value&, Use) for each input.
template <class Visitor>
void ForEachInput(const Node& node, Visitor&& visit) {
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    for (const Value* value : node.inputs[slot]) visit(*value, UseOf(node.def->inputs[slot]));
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

}  // namespace lode::internal
