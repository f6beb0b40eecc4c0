// Finds the ops that only work out sizes for other ops.
#pragma once

#include <unordered_set>

#include "framework/graph/graph.h"

namespace lode::internal {

// The nodes on integers and short vectors whose results inference reads, directly or through
// others of them. With `results_too`, also those that lead to the graph's results.
std::unordered_set<const Node*> FindShapeArithmetic(const Graph& graph, bool results_too);

}  // namespace lode::internal
