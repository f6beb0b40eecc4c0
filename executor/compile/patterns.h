// The patterns by which users pick ops.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "framework/graph/graph.h"

namespace lode::internal {

// Whether the pattern fits the op's type, a variable that it writes or a weight that it reads.
bool Matches(const std::string& pattern, const Node& node);

// The indices of the ops that one of the patterns matches, or whose prepared weights it does.
std::set<int> FindLayers(const Graph& graph, const std::vector<std::string>& patterns);

// Fails if a pattern finds no layer, even in a body.
absl::Status CheckLayerPatterns(const Graph& graph, const std::vector<std::string>& patterns);

}  // namespace lode::internal
