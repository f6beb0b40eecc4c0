// Gives each op a place and a reason.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/options.h"
#include "framework/graph/graph.h"

namespace lode::internal {

// Places the nodes of `graph` and of its bodies. Returns a line for each kind of guard that was not
// met, or with `options.strict` fails on the first.
absl::StatusOr<std::vector<std::string>> PlaceNodes(Graph& graph, const CompileOptions& options);

// Moves to the CPU the nodes that a rewrite put on a GPU which has no kernel for them.
void PlaceInsertedNodes(Graph& graph);

}  // namespace lode::internal
