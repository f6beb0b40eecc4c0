// Lets one op write what several would, straight into the columns that a concat would give them.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "framework/graph/graph.h"

namespace lode::kernels {

// Looks at each concat of matrices along their columns for runs of neighbouring inputs that nothing
// else reads. The producers of a run, all of one type, become a single op of that type whose input
// lists are theirs end to end. `can_extend` also decides who may start a run, which is then empty.
void JoinSideBySide(
    Graph& graph,
    absl::FunctionRef<bool(const std::vector<Node*>& run, const Node& next)> can_extend,
    absl::FunctionRef<AttrMap(const std::vector<Node*>& run)> joined_attrs);

}  // namespace lode::kernels
