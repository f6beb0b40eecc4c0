// Keeps the folded, packed and uploaded forms of a scope's weights.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/compile/schedule.h"
#include "executor/run/scope_state.h"

namespace lode::internal {

struct PreparedWeights {
  struct Weight {
    Tensor tensor;
    // Set if the bytes are a variable's own. Then `tensor` does not hold them, so that they can be
    // updated in place, and both are good only while the snapshot is held.
    const Memory* borrowed = nullptr;
  };

  uint64_t scope_version = 0;
  std::vector<uint64_t> versions;  // Of the variables that they were made of.
  std::vector<Weight> weights;     // For each of Schedule::prepared.
};

// Thread-safe.
class WeightCache {
 public:
  WeightCache(const Graph& graph, const Schedule& schedule);

  // Makes again only what follows from a variable whose version has changed.
  absl::StatusOr<std::shared_ptr<const PreparedWeights>> Get(const Snapshot& scope);

 private:
  using Variables = std::vector<const Scope::Variable*>;  // By value.

  absl::StatusOr<Variables> FindVariables(const Snapshot& scope) const;
  std::vector<bool> FindStale(const std::vector<uint64_t>& versions) const;
  absl::Status Prepare(const Snapshot& scope, PreparedWeights& next) const;

  const Graph& graph_;
  const Schedule& schedule_;
  std::vector<const Value*> variables_;  // Those of the scope that are read.
  std::vector<const Node*> stable_nodes_;
  std::mutex mutex_;
  std::shared_ptr<const PreparedWeights> latest_;
};

}  // namespace lode::internal
