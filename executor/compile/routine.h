// A compiled block: the whole program, or the body of a loop or a branch.
#pragma once

#include <memory>
#include <unordered_map>

#include "executor/compile/schedule.h"
#include "executor/run/weight_cache.h"
#include "framework/graph/graph.h"

namespace lode::internal {

class Routine {
 public:
  // Rewrites and schedules a graph whose nodes have been placed.
  Routine(std::shared_ptr<Graph> placed, bool optimize);

  const Graph& graph() const { return *graph_; }
  const Schedule& schedule() const { return schedule_; }
  bool optimized() const { return optimized_; }
  const Routine& BodyOf(const Node& node) const { return *bodies_.at(&node); }
  bool UsesGpu() const;  // Or any of its bodies.

  WeightCache& weights() const { return weights_; }
  // WeightCache::Freeze, for the bodies too.
  absl::Status Freeze(const Snapshot& scope) const;

 private:
  std::shared_ptr<Graph> graph_;
  bool optimized_;
  Schedule schedule_;
  std::unordered_map<const Node*, std::unique_ptr<Routine>> bodies_;
  mutable WeightCache weights_;
};

}  // namespace lode::internal
