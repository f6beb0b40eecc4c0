// Finds the ops that give variables their next values, and which of them may do so in place.
#pragma once

#include <unordered_set>
#include <utility>
#include <vector>

#include "framework/graph/graph.h"

namespace lode::internal {

// Calls visit(old value, new value) for each output that the schema says updates an input.
template <class Visitor>
void ForEachUpdate(const Node& node, Visitor&& visit) {
  for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
    const int input = node.def->outputs[slot].updates;
    if (input < 0) continue;
    for (size_t i = 0; i < node.outputs[slot].size() && i < node.inputs[input].size(); ++i) {
      visit(*node.inputs[input][i], *node.outputs[slot][i]);
    }
  }
}

bool IsUpdate(const Value& value);

// The updating nodes whose results no other kind of node reads, so that they can run last.
std::unordered_set<const Node*> FindFinalUpdates(const Graph& graph);

// The old and the new value of each final update after which nothing needs the old one's bytes, in
// the graph's order. An old value is a variable of the scope, or an earlier final update's result.
std::vector<std::pair<const Value*, const Value*>> FindOverwrites(const Graph& graph);

}  // namespace lode::internal
