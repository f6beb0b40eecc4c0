#include "executor/compile/routine.h"

#include <algorithm>

#include "executor/compile/passes.h"
#include "executor/compile/placement.h"
#include "executor/compile/scheduler.h"
#include "framework/base/status.h"
#include "framework/op/registry.h"

namespace lode::internal {
namespace {

std::set<std::string_view> Rewrite(Graph& graph, const CompileOptions& options) {
  if (!options.optimize) return {};
  graph.set_precision(options.precision);
  std::set<std::string_view> effective = RunPasses(graph, options.skip_passes);
  PlaceInsertedNodes(graph);
  return effective;
}

}  // namespace

Routine::Routine(std::shared_ptr<Graph> placed, const CompileOptions& options)
    : graph_(std::move(placed)),
      optimized_(options.optimize),
      effective_passes_(Rewrite(*graph_, options)),
      schedule_(ScheduleGraph(*graph_, /*share_memory=*/options.optimize)),
      weights_(*graph_, schedule_) {
  for (const Node& node : graph_->nodes()) {
    if (node.body == nullptr) continue;
    const auto& body = bodies_[&node] = std::make_unique<Routine>(node.body, options);
    effective_passes_.insert(body->effective_passes_.begin(), body->effective_passes_.end());
  }
}

std::vector<std::string> Routine::EffectivePasses() const {
  std::vector<std::string> names;
  for (const PassDef& pass : Passes()) {
    if (effective_passes_.contains(pass.name)) names.emplace_back(pass.name);
  }
  return names;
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
