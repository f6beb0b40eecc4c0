// Finds the tables that could live on the host, and the ops that would go there with them.
#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "framework/graph/graph.h"

namespace lode::internal {

// A weight of which a run reads only some rows.
struct HostTable {
  std::string name;
  double bytes;
  double row_bytes;
  double traffic = 0;  // The bytes that would typically cross for one example.
  // Its lookups and their pooling, their gradients, and its update. No node is in two tables.
  std::vector<Node*> nodes = {};
};

// In the graph and in its bodies. Only tables whose nodes on a GPU are all `movable` count.
std::vector<HostTable> FindHostTables(Graph& graph, const std::unordered_set<const Node*>& movable);

}  // namespace lode::internal
