// For rewrites that swap two ops.
#pragma once

#include <utility>
#include <vector>

#include "framework/graph/graph.h"

namespace lode::kernels {

// Adds a copy of `node`, with other values in one input slot, before `anchor`.
inline Value* CopyWith(Graph& graph, const Node& node, Node& anchor, int slot,
                       std::vector<Value*> values) {
  Node copy = node;
  copy.inputs[slot] = std::move(values);
  Value* result = copy.outputs[0][0] = graph.NewValue(anchor.output()->name);
  graph.Add(std::move(copy), /*foldable=*/false, &anchor)
      .IgnoreError();  // Its attributes were accepted before.
  return result;
}

}  // namespace lode::kernels
