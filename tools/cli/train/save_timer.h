// When `lode train` saves by time.
#pragma once

#include <algorithm>
#include <chrono>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace lode::cli {

// Makes a save due every so many seconds, or less often if that would take much of the time.
class SaveTimer {
 public:
  explicit SaveTimer(double seconds) : period_(seconds), due_(Clock::now() + period_) {}

  bool IsDue() const { return period_.count() > 0 && Clock::now() >= due_; }

  absl::Status Time(absl::FunctionRef<absl::Status()> save) {
    constexpr int kTrainingPerSaving = 50;
    const Clock::time_point start = Clock::now();
    absl::Status saved = save();
    const Clock::time_point end = Clock::now();
    due_ = end + std::max<Seconds>(period_, (end - start) * kTrainingPerSaving);
    return saved;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  Seconds period_;
  std::chrono::time_point<Clock, Seconds> due_;
};

}  // namespace lode::cli
