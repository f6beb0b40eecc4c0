// Tells how training goes: as JSON, as a progress bar or lines for people, and in a log.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <optional>
#include "framework/io/file.h"
#include "tools/cli/commands.h"
#include "tools/cli/train/earlier_run.h"

namespace lode::cli {

struct StepResult {
  int64_t step;  // Both count from 1.
  int64_t epoch;
  bool ends_epoch;
  bool ends_run;
  int64_t examples;
  std::vector<double> values;     // The loss, and then the other fetches.
  std::vector<double> evaluated;  // The same on other data, if it was evaluated.
  std::optional<double> auc;      // Of all that data.
};

class Reporter {
 public:
  // This run takes the steps after `steps_done`, up to `last_step` if that is known. Only one rank
  // of a job `speaks`.
  Reporter(const Flags& flags, std::vector<std::string> names, int64_t steps_done,
           std::optional<int64_t> last_step, bool speaks, EarlierRun& earlier);
  ~Reporter();
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;

  // Changes nothing in it until the first step.
  absl::Status OpenLog();
  void Step(const StepResult& result);
  // For one that follows no step, and so has no `values`.
  void Evaluation(const StepResult& result);
  // Why the log or standard output can no longer be written.
  const absl::Status& status() const { return status_; }
  // A line for people, which --json sends to standard error.
  void Say(const std::string& text);
  void ClearBar();

 private:
  using Clock = std::chrono::steady_clock;

  void Print(const std::string& line);
  absl::Status Log(const std::string& line, bool is_first);
  absl::Status TrimLog();
  void WriteJson(const StepResult& result, std::ostream& out) const;
  std::string Listed(const std::vector<double>& values) const;
  std::string Evaluated(const StepResult& result) const;
  void Summarise(const StepResult& result);
  std::string Progress(int64_t step) const;
  void DrawBar(const StepResult& result);

  const Flags& flags_;
  const std::vector<std::string> names_;
  const int64_t steps_done_;
  const std::optional<int64_t> last_step_;
  const bool speaks_;
  const bool has_bar_;
  const Clock::time_point started_ = Clock::now();
  Clock::time_point last_line_ = started_;
  Clock::time_point last_bar_;
  bool bar_shown_ = false;
  EarlierRun& earlier_;
  OpenFile log_;
  absl::Status status_;
  std::string unprinted_;
  // Over the examples since the last summary.
  std::vector<double> sums_;
  int64_t summed_ = 0;
};

}  // namespace lode::cli
