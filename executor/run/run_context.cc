#include "executor/run/run_context.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "framework/base/status.h"

namespace lode::internal {

absl::Status CheckLimits(const RunLimits& limits) {
  const int64_t max_memory = limits.max_memory.value_or(1);
  LODE_REQUIRE(max_memory > 0, "max_memory is ", max_memory, ", but must be a count of bytes");
  LODE_REQUIRE(limits.max_trips >= 0, "max_trips is ", limits.max_trips, ", but must be a count");
  const double timeout = limits.timeout.value_or(1);
  LODE_REQUIRE(timeout > 0, "timeout is ", timeout, ", but must be more than 0 seconds");
  return absl::OkStatus();
}

RunContext::RunContext(std::shared_ptr<const Snapshot> snapshot, RunOptions given,
                       const RunLimits& limits)
    : scope(std::move(snapshot)),
      options(std::move(given)),
      budget{limits.max_memory ? static_cast<size_t>(*limits.max_memory) : DefaultMemoryLimit()},
      max_trips(limits.max_trips) {
  if (!limits.timeout) return;
  constexpr double kLongestTimeout = 1e9;  // Keeps the clock's arithmetic from overflowing.
  const std::chrono::duration<double> timeout(std::min(*limits.timeout, kLongestTimeout));
  const auto end = std::chrono::steady_clock::now() +
                   std::chrono::duration_cast<std::chrono::steady_clock::duration>(timeout);
  options.deadline = std::min(options.deadline.value_or(end), end);
}

absl::Status RunContext::CheckGoesOn() const {
  if (options.should_stop && options.should_stop()) {
    return absl::CancelledError("the run was stopped");
  }
  return CheckDeadline();
}

absl::Status RunContext::CheckDeadline() const {
  if (options.deadline && std::chrono::steady_clock::now() > *options.deadline) {
    return absl::DeadlineExceededError(
        "the run passed its deadline; use a smaller batch, or allow a longer timeout");
  }
  return absl::OkStatus();
}

absl::Status RunContext::CountIteration() {
  if (iterations++ < max_trips) return absl::OkStatus();
  return Error(absl::StatusCode::kOutOfRange, "the run's loops have made ", max_trips,
               " iterations, which is their limit; check that they end, or raise max_trips");
}

}  // namespace lode::internal
