// Divides a placed graph into segments, and each segment into turns of the host and the GPUs.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "framework/graph/graph.h"

namespace lode::internal {

// Nodes whose shapes can all be inferred before any of them runs.
struct OrderedSegment {
  std::vector<const Node*> nodes;  // In the graph's order.
  // Shape arithmetic that runs as soon as it is inferred, and so does not end the segment.
  std::vector<const Node*> early;
  // The others, by how many copies between places must come before them, and by place. Running a
  // whole turn at once lets all that it needs travel in one transfer.
  std::map<std::pair<int, Place>, std::vector<const Node*>> turns;
};

// Leaves out stable nodes.
std::vector<OrderedSegment> OrderNodes(const Graph& graph);

}  // namespace lode::internal
