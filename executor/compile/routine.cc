#include "executor/compile/routine.h"

#include <algorithm>

#include "executor/compile/passes.h"
#include "executor/compile/patterns.h"
#include "executor/compile/placement.h"
#include "executor/compile/scheduler.h"
#include "framework/base/status.h"
#include "framework/op/registry.h"

namespace lode::internal {
namespace {

std::set<std::string_view> Rewrite(Graph& graph, const CompileOptions& options, const Node* owner) {
  if (!options.optimize) return {};
  if (owner != nullptr && owner->Is("while")) graph.FindInvariants();
  graph.set_precision(options.precision, FindLayers(graph, options.keep_fp32));
  std::set<std::string_view> effective = RunPasses(graph, options.skip_passes);
  PlaceInsertedNodes(graph);
  return effective;
}

bool IsReadOnlyOnHost(const Value& value) {
  return !value.readers.empty() && std::ranges::all_of(value.readers, [](const Node* reader) {
    return reader->place.is_host() && !reader->def->traits.control && !reader->def->traits.view;
  });
}

ScheduleOptions HowToSchedule(const Graph& graph, const CompileOptions& options,
                              const Node* owner) {
  ScheduleOptions how = {.share_memory = options.optimize, .is_body = owner != nullptr};
  for (size_t i = 0; i < graph.fetches().size(); ++i) {
    if (owner == nullptr) {
      how.may_stay.push_back(!options.leave_on_gpu.empty() &&
                             std::ranges::count(options.leave_on_gpu, options.fetch[i]) > 0);
    } else {
      // A loop's first value is its condition, and each is the next iteration's feed.
      how.may_stay.push_back(!owner->Is("while") ||
                             (i > 0 && !IsReadOnlyOnHost(*graph.feeds()[i])));
    }
  }
  return how;
}

}  // namespace

Routine::Routine(std::shared_ptr<Graph> placed, const CompileOptions& options, const Node* owner)
    : graph_(std::move(placed)),
      optimized_(options.optimize),
      effective_passes_(Rewrite(*graph_, options, owner)),
      schedule_(ScheduleGraph(*graph_, HowToSchedule(*graph_, options, owner))),
      weights_(*graph_, schedule_) {
  for (const Node& node : graph_->nodes()) {
    if (node.body == nullptr) continue;
    const auto& body = bodies_[&node] = std::make_unique<Routine>(node.body, options, &node);
    effective_passes_.insert(body->effective_passes_.begin(), body->effective_passes_.end());
  }
  PassOnNeedsOfBodies();
}

// What only an inner loop reads on a GPU is then uploaded once, before the outermost loop.
void Routine::PassOnNeedsOfBodies() {
  for (const Launch& launch : schedule_.launches) {
    if (launch.node->body == nullptr) continue;
    const Schedule& inner = BodyOf(*launch.node).schedule();
    for (size_t i = 0; i < inner.feeds.size(); ++i) {
      Buffer& outer = schedule_.buffers[schedule_.values[launch.inputs[1][i]].buffer];
      if (inner.feeds[i] && !outer.read_on_gpu)
        outer.read_on_gpu = inner.BufferOf(inner.feeds[i]).read_on_gpu;
    }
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
