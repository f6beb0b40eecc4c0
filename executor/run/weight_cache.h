// Keeps the folded, packed and uploaded forms of a scope's weights.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/compile/schedule.h"
#include "executor/run/run_context.h"

namespace lode::internal {

struct PreparedWeights {
  struct Weight {
    Tensor tensor;
    // Set if the bytes are a variable's own. Then `tensor` does not hold them, so that they can be
    // updated in place, and both are good only while the snapshot is held.
    const Memory* borrowed = nullptr;
  };

  bool Suit(const Snapshot& scope) const { return frozen || scope_version == scope.version; }

  uint64_t scope_version = 0;
  bool frozen = false;             // They hold their own bytes, and serve whatever the scope is.
  std::vector<uint64_t> versions;  // Of the variables that they were made of.
  std::vector<Weight> weights;     // For each of Schedule::prepared.
};

// Thread-safe.
class WeightCache {
 public:
  WeightCache(const Graph& graph, const Schedule& schedule);
  ~WeightCache();

  // Before any Get: holds these weights, and uses them whatever the scope is. Each is let go once
  // it has been prepared.
  absl::Status Freeze(const Snapshot& scope);

  // Makes again only what follows from a variable whose version has changed. What a run that fails
  // has made is kept for the next, so even short deadlines get through it.
  absl::StatusOr<std::shared_ptr<const PreparedWeights>> Get(RunContext& run);

 private:
  class Preparation;
  using Variables = std::vector<const Scope::Variable*>;  // By value.

  absl::StatusOr<Variables> FindVariables(const Snapshot& scope) const;
  std::vector<bool> FindStale(const std::vector<uint64_t>& versions) const;
  absl::StatusOr<std::unique_ptr<Preparation>> Begin(const Snapshot& scope) const;
  absl::StatusOr<std::shared_ptr<const PreparedWeights>> Collect(
      const Preparation& preparation) const;

  const Graph& graph_;
  const Schedule& schedule_;
  std::vector<const Value*> variables_;  // Those of the scope that are read.
  std::vector<const Node*> stable_nodes_;
  std::mutex mutex_;
  std::optional<Snapshot> frozen_;
  std::unique_ptr<Preparation> pending_;
  std::shared_ptr<const PreparedWeights> latest_;
};

}  // namespace lode::internal
