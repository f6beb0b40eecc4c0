// The model that `lode train` works on: its program, plans and scope.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "executor/checkpoint.h"
#include "executor/plan.h"
#include "tools/cli/commands.h"
#include "tools/cli/totals.h"
#include "tools/cli/train/batches.h"
#include "tools/cli/train/team.h"

namespace lode::cli {

class Trainee {
 public:
  // Also finds out now if the model could not be evaluated or exported later.
  static absl::StatusOr<std::unique_ptr<Trainee>> Open(const std::string& prefix,
                                                       const Flags& flags, Team team);

  const Team& team() const { return team_; }
  const Program& program() const { return program_; }
  const std::vector<std::string>& fetches() const { return options_.fetch; }
  // Those that were loaded. They are saved again.
  CheckpointNotes& notes() { return notes_; }

  const Plan& training() const { return *training_; }
  const Plan& evaluation() const { return *evaluation_; }  // With --eval.
  const Totals& totals() const { return totals_; }

  // These two give the mean of each fetch. A step that fails changes nothing.
  absl::StatusOr<std::vector<double>> Step(Batches& from, const Batch& batch);
  // `scope` is a Snapshot, since a test program may write state too. The AUC, if the program has
  // one, follows the fetches.
  absl::StatusOr<std::vector<double>> Evaluate(Scope& scope, Batches& from, const Batch& batch);
  // It shares the weights, so drop it before the next step.
  Scope Snapshot() const { return Scope(scope_.tensors()); }

  // How many steps each of Python's schedulers has taken. Every step of training adds one.
  TensorMap SchedulerSteps() const;
  void SetSchedulerSteps(const TensorMap& steps);

  // Fails if training has made a value that is not finite, which the next loss would show too late.
  absl::Status CheckFinite() const;
  absl::Status Save(const std::string& prefix) const;
  absl::Status Export(const std::string& prefix) const;

 private:
  absl::Status PrepareExport(const std::vector<std::string>& fetches);
  absl::Status PrepareEvaluation();
  absl::StatusOr<std::vector<double>> Run(const Plan& plan, Scope& scope, Batches& from,
                                          const Batch& batch);
  absl::Status Blame(const absl::Status& error, Batches& from, const Batch& batch);

  absl::StatusOr<Plan> Compile(const Program& program, const CompileOptions& options) const;

  Team team_;
  Program program_;
  CompileOptions options_;
  Scope scope_;
  CheckpointNotes notes_;
  std::optional<Plan> training_;
  std::optional<Plan> evaluation_;
  Totals totals_;
  Program exported_;
  std::vector<std::string> scheduler_counters_;
  // By variable, as loaded: a mask may well hold infinities.
  std::map<std::string, int64_t> non_finite_;
};

}  // namespace lode::cli
