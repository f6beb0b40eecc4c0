// Keeps on the host a few cheap ops that lie between host ops.
#pragma once

#include <unordered_set>

#include "framework/graph/graph.h"

namespace lode::internal {

// `movable` are the nodes that are on a GPU only by default. Those that move are taken out of it.
void KeepIslandsOnHost(Graph& graph, std::unordered_set<const Node*>& movable);

}  // namespace lode::internal
