// What a call shares with the calls of its loops and branches.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "executor/options.h"
#include "executor/run/scope_state.h"
#include "framework/device/memory_use.h"

namespace lode::internal {

absl::Status CheckLimits(const RunLimits& limits);

struct RunContext {
  RunContext() = default;
  RunContext(std::shared_ptr<const Snapshot> snapshot, RunOptions given, const RunLimits& limits);

  bool may_stop() const { return options.should_stop || options.deadline; }
  // Fails if the run has been stopped, or is past its deadline.
  absl::Status CheckGoesOn() const;
  absl::Status CheckDeadline() const;  // Unlike should_stop, it is safe while a lock is held.
  absl::Status CountIteration();

  std::shared_ptr<const Snapshot> scope;
  RunOptions options;
  MemoryBudget budget;
  int64_t iterations = 0;
  int64_t max_trips = 0;
};

}  // namespace lode::internal
