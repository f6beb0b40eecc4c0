// Changes to a graph that several rewrites of this family make.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "framework/graph/graph.h"

namespace lode::kernels {

// The inputs of nodes of one type, each slot's lists end to end.
Graph::NamedInputs InputsEndToEnd(const std::vector<Node*>& nodes);

// Graph::Insert for an op that does the work of `replaced`, and so has their origins.
Value* InsertFor(Graph& graph, Node& anchor, const std::vector<Node*>& replaced,
                 std::string_view type, const Graph::NamedInputs& inputs, AttrMap attrs);

// Graph::Fuse of one node, for an op that may also take over its other output slots.
Node& ReplaceWithStates(Graph& graph, Node& node, std::string_view type,
                        const Graph::NamedInputs& inputs, AttrMap attrs, bool has_states);

// Looks at each concat of matrices along their columns for runs of neighbouring inputs that nothing
// else reads. The producers of a run, all of one type, become a single op of that type whose input
// lists are theirs end to end. `can_extend` also decides who may start a run, which is then empty.
void JoinSideBySide(
    Graph& graph,
    absl::FunctionRef<bool(const std::vector<Node*>& run, const Node& next)> can_extend,
    absl::FunctionRef<AttrMap(const std::vector<Node*>& run)> joined_attrs);

}  // namespace lode::kernels
