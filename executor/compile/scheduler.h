// Turns a placed graph into launches, copies and the events that order them.
#pragma once

#include <vector>
#include "executor/compile/schedule.h"
#include "framework/graph/graph.h"

namespace lode::internal {

struct ScheduleOptions {
  bool share_memory = true;
  bool is_body = false;
  std::vector<bool> may_stay = {};  // For each fetch, whether it is left on a GPU that computes it.
};

Schedule ScheduleGraph(const Graph& graph, const ScheduleOptions& options);

}  // namespace lode::internal
