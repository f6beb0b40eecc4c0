// Divides a placed graph into segments, and each segment into phases of the host and the GPUs.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "framework/graph/graph.h"

namespace lode::internal {

// Nodes by how many copies between places must come before them, and by place. Running a whole
// phase at once lets all that it needs travel in one transfer.
using Phases = std::map<std::pair<int, Place>, std::vector<const Node*>>;

// Nodes whose shapes can all be inferred before any of them runs.
struct OrderedSegment {
  std::vector<const Node*> nodes;  // In the order to infer them.
  // Shape arithmetic that runs as soon as it is inferred, and so does not end the segment.
  std::vector<const Node*> early;
  Phases phases;
  Phases updates;  // The final updates, which only the last segment has.
};

// Leaves out stable nodes. Those that communicate keep the graph's order among themselves.
std::vector<OrderedSegment> OrderNodes(const Graph& graph);

}  // namespace lode::internal
