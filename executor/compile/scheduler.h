// Turns a placed graph into launches, copies and the events that order them.
#pragma once

#include "executor/compile/schedule.h"
#include "framework/graph/graph.h"

namespace lode::internal {

// The result points into `graph`. Without `share_memory` no buffer is in an arena.
Schedule ScheduleGraph(const Graph& graph, bool share_memory);

}  // namespace lode::internal
