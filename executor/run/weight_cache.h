// Keeps the folded, packed and uploaded forms of a scope's weights.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/compile/schedule.h"
#include "executor/scope.h"

namespace lode::internal {

struct PreparedWeights {
  uint64_t scope_version = 0;
  std::vector<uint64_t> versions;  // Of the variables that they were made of, by value.
  std::vector<Tensor> tensors;     // For each of Schedule::prepared.
};

// Thread-safe. A call keeps the weights that it started with, whatever happens to the scope.
class WeightCache {
 public:
  WeightCache(const Graph& graph, const Schedule& schedule) : graph_(graph), schedule_(schedule) {}

  // Makes again only what follows from a variable whose version has changed.
  absl::StatusOr<std::shared_ptr<const PreparedWeights>> Get(const Scope& scope);

 private:
  absl::Status Prepare(const Scope& scope, PreparedWeights& next) const;

  const Graph& graph_;
  const Schedule& schedule_;
  std::mutex mutex_;
  std::shared_ptr<const PreparedWeights> latest_;
};

}  // namespace lode::internal
