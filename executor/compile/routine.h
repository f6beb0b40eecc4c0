// A compiled block: the whole program, or the body of a loop or a branch.
#pragma once

#include <memory>
#include <unordered_map>

#include <set>
#include <string>
#include <string_view>
#include <vector>
#include "executor/compile/schedule.h"
#include "executor/options.h"
#include "executor/run/weight_cache.h"
#include "framework/graph/graph.h"

namespace lode::internal {

class Routine {
 public:
  // Rewrites and schedules a graph whose nodes have been placed. `owner` is the loop or branch
  // whose body it is, or null for the whole program, whose fetches then have the names in
  // `options`.
  Routine(std::shared_ptr<Graph> placed, const CompileOptions& options,
          const Node* owner = nullptr);

  const Graph& graph() const { return *graph_; }
  const Schedule& schedule() const { return schedule_; }
  bool optimized() const { return optimized_; }
  const Routine& BodyOf(const Node& node) const { return *bodies_.at(&node); }
  bool UsesGpu() const;  // Or any of its bodies.
  // The passes that changed it or one of its bodies, in the order in which they ran.
  std::vector<std::string> EffectivePasses() const;

  // Safe to call from several threads; see WeightCache::Get.
  absl::StatusOr<std::shared_ptr<const PreparedWeights>> PrepareWeights(RunContext& run) const {
    return weights_.Get(run);
  }
  // WeightCache::Freeze, for the bodies too.
  absl::Status Freeze(const Snapshot& scope) const;

 private:
  void PassOnNeedsOfBodies();

  std::shared_ptr<Graph> graph_;
  bool optimized_;
  std::set<std::string_view> effective_passes_;
  Schedule schedule_;
  std::unordered_map<const Node*, std::unique_ptr<Routine>> bodies_;
  mutable WeightCache weights_;
};

}  // namespace lode::internal
