#include "executor/compile/routine.h"

#include <algorithm>

#include "executor/compile/placement.h"
#include "executor/compile/scheduler.h"
#include "framework/base/status.h"
#include "framework/op/registry.h"

namespace lode::internal {
namespace {

Schedule RewriteAndSchedule(Graph& graph, bool optimize) {
  if (optimize) {
    for (const auto rewrite : BuiltinOps().rewrites) {
      rewrite(graph);
      graph.Prune();
    }
    PlaceInsertedNodes(graph);
  }
  return ScheduleGraph(graph, /*share_memory=*/optimize);
}

}  // namespace

Routine::Routine(std::shared_ptr<Graph> placed, bool optimize)
    : graph_(std::move(placed)),
      optimized_(optimize),
      schedule_(RewriteAndSchedule(*graph_, optimize)),
      weights_(*graph_, schedule_) {
  for (const Node& node : graph_->nodes()) {
    if (node.body == nullptr) continue;
    node.body->AllowBf16(graph_->allows_bf16());
    bodies_[&node] = std::make_unique<Routine>(node.body, optimize);
  }
}

absl::Status Routine::Freeze(const Snapshot& scope) const {
  for (const auto& [node, body] : bodies_) LODE_RETURN_IF_ERROR(body->Freeze(scope));
  return weights_.Freeze(scope);
}

bool Routine::UsesGpu() const {
  return !schedule_.events.empty() ||
         std::any_of(bodies_.begin(), bodies_.end(),
                     [](const auto& body) { return body.second->UsesGpu(); });
}

}  // namespace lode::internal
