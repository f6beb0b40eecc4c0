#include "executor/compile/shape_arithmetic.h"

#include <vector>

#include "executor/compile/uses.h"

namespace lode::internal {
namespace {

bool MayHoldSizes(const Value& value) {
  return value.typed && (!IsFloating(value.type.dtype) || value.type.rank() <= 1);
}

}  // namespace

std::unordered_set<const Node*> FindShapeArithmetic(const Graph& graph, bool results_too) {
  std::unordered_set<const Node*> found;
  std::vector<bool> wanted(graph.values().size());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const OpTraits& traits = node->def->traits;
    bool light = !traits.control && !traits.data_dependent && !traits.random && !traits.collective;
    bool needed = false;
    ForEachInput(*node, [&](const Value& input, Use use) {
      light &= use != Use::kData || MayHoldSizes(input);
    });
    ForEachOutput(*node, [&](const Value& output) {
      light &= MayHoldSizes(output);
      needed |= wanted[output.id] || (results_too && output.exports > 0);
    });
    if (light && needed) found.insert(&*node);
    ForEachInput(*node, [&](const Value& input, Use use) {
      if (use == Use::kHost || (use == Use::kData && light && needed)) wanted[input.id] = true;
    });
  }
  return found;
}

}  // namespace lode::internal
