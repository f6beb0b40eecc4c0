#include "tools/cli/train/trainee.h"

#include <algorithm>
#include <cmath>

#include "framework/analysis/roles.h"
#include "framework/analysis/sharding.h"
#include "framework/base/status.h"
#include "framework/io/checkpoint/reader.h"
#include "framework/io/checkpoint/schedulers.h"
#include "framework/io/model.h"
#include "framework/table/tables.h"
#include "ops/transforms/distribution/distribute.h"
#include "ops/transforms/export/export.h"
#include "ops/transforms/export/serving.h"
#include "tools/cli/session.h"

namespace lode::cli {
namespace {

int64_t CountNonFinite(const Tensor& tensor) {
  const auto non_finite = [](auto value) { return !std::isfinite(value); };
  if (!tensor.place().is_host()) return 0;
  if (IsKeyedTable(tensor)) return internal::CountNonFiniteInTable(tensor);
  if (tensor.dtype() == DType::kFloat32) {
    return std::ranges::count_if(tensor.values<float>(), non_finite);
  }
  if (tensor.dtype() != DType::kFloat64) return 0;
  return std::ranges::count_if(tensor.values<double>(), non_finite);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Trainee>> Trainee::Open(const std::string& prefix,
                                                       const Flags& flags, Team team) {
  auto trainee = std::make_unique<Trainee>();
  trainee->team_ = team;
  LODE_ASSIGN_OR_RETURN(trainee->options_, OptionsFromFlags(flags));
  LODE_ASSIGN_OR_RETURN(trainee->program_,
                        internal::ReadCheckpointProgram(prefix, flags.load_limits));
  const Program& program = trainee->program_;
  LODE_REQUIRE(internal::HasBackwardPass(program), prefix,
               " has no gradients, so it cannot train; call minimize before saving it");
  if (flags.fetch.empty()) trainee->options_.fetch = internal::DefaultFetches(program);
  LODE_REQUIRE(!trainee->fetches().empty(), prefix, " has no one loss; name one with --fetch");
  LODE_ASSIGN_OR_RETURN(trainee->training_, trainee->Compile(program, trainee->options_));
  if (!flags.train.eval.empty()) {
    LODE_RETURN_IF_ERROR(InContext(trainee->PrepareEvaluation(), "--eval"));
  }
  if (!flags.train.export_to.empty()) {
    LODE_RETURN_IF_ERROR(InContext(trainee->PrepareExport(flags.train.export_fetch), "--export"));
  }
  LODE_ASSIGN_OR_RETURN(LoadedCheckpoint loaded,
                        LoadCheckpoint(prefix, program, trainee->scope_,
                                       {.rank = team.rank(), .limits = flags.load_limits}));
  trainee->notes_ = std::move(loaded.notes);
  for (const auto& [name, tensor] : trainee->scope_.tensors()) {
    trainee->non_finite_[name] = CountNonFinite(tensor);
    if (name.ends_with(internal::kSchedulerStepsSuffix))
      trainee->scheduler_counters_.push_back(name);
  }
  return trainee;
}

absl::StatusOr<std::vector<double>> Trainee::Step(Batches& from, const Batch& batch) {
  return Run(*training_, scope_, from, batch);
}

absl::StatusOr<std::vector<double>> Trainee::Evaluate(Scope& scope, Batches& from,
                                                      const Batch& batch) {
  return Run(*evaluation_, scope, from, batch);
}

TensorMap Trainee::SchedulerSteps() const {
  TensorMap steps;
  for (const std::string& name : scheduler_counters_) {
    if (const std::optional<Scope::Variable> found = scope_.Find(name)) steps[name] = found->tensor;
  }
  return steps;
}

void Trainee::SetSchedulerSteps(const TensorMap& steps) {
  for (const auto& [name, count] : steps) scope_.Set(name, count);
}

absl::Status Trainee::CheckFinite() const {
  absl::Status own;
  for (const auto& [name, tensor] : scope_.tensors()) {
    const auto loaded = non_finite_.find(name);
    if (CountNonFinite(tensor) > (loaded == non_finite_.end() ? 0 : loaded->second)) {
      own.Update(Invalid("'", name, "' is no longer finite"));
    }
  }
  return team_.Agree(own);
}

absl::Status Trainee::Save(const std::string& prefix) const {
  return SaveCheckpoint(prefix, program_, scope_, notes_, team_.rank());
}

absl::Status Trainee::Export(const std::string& prefix) const {
  return SaveModel(prefix, exported_, scope_.tensors());
}

absl::Status Trainee::PrepareExport(const std::vector<std::string>& fetches) {
  LODE_REQUIRE(
      team_.alone() || internal::ShardedVariables(program_).empty(),
      "no rank has the whole of a sparse table; afterwards give the checkpoint to `lode export`");
  LODE_ASSIGN_OR_RETURN(const Program whole, ForInference(program_, program_.feeds, fetches));
  LODE_ASSIGN_OR_RETURN(const Plan plan, Plan::Compile(whole, {.optimize = false}));
  std::vector<std::string> feeds = program_.feeds;
  std::erase_if(feeds, [&](const std::string& name) {
    return std::ranges::count(plan.feeds(), name, &VarDesc::name) == 0;
  });
  LODE_ASSIGN_OR_RETURN(exported_, ForInference(whole, feeds, fetches));
  return absl::OkStatus();
}

absl::Status Trainee::PrepareEvaluation() {
  if (evaluation_) return absl::OkStatus();
  totals_ = Totals::Of(program_);
  CompileOptions options = options_;
  if (totals_.auc) options.fetch.push_back(*totals_.auc);
  LODE_ASSIGN_OR_RETURN(const Program test, ForInference(program_, program_.feeds, options.fetch));
  // A rule may be for an op that only training has.
  options.strict = false;
  LODE_ASSIGN_OR_RETURN(evaluation_, Compile(test, options));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<double>> Trainee::Run(const Plan& plan, Scope& scope, Batches& from,
                                                 const Batch& batch) {
  const absl::StatusOr<std::vector<Tensor>> outputs = plan.Run(scope, batch.feeds);
  if (outputs.ok()) return team_.Means(*outputs);
  if (team_.alone()) return Blame(outputs.status(), from, batch);
  const auto [begin, end] = team_.ShareOf(batch.examples);
  return InContext(outputs.status(), from.Where(begin, end));
}

absl::StatusOr<Plan> Trainee::Compile(const Program& program, const CompileOptions& options) const {
  if (team_.alone()) return Plan::Compile(program, options);
  LODE_ASSIGN_OR_RETURN(const Program own, Distribute(program, team_.rank()));
  return Plan::Compile(own, options);
}

// Tries the examples one by one. If they all fail, the fault may be the batch's or the program's.
absl::Status Trainee::Blame(const absl::Status& error, Batches& from, const Batch& batch) {
  absl::Status first;
  bool some_pass = false;
  Scope scope = Snapshot();
  for (int64_t i = 0; i < batch.examples && PrepareEvaluation().ok(); ++i) {
    const absl::StatusOr<TensorMap> feeds = from.Example(batch, i);
    if (!feeds.ok()) return feeds.status();
    const absl::Status alone = evaluation_->Run(scope, *feeds).status();
    first.Update(InContext(alone, from.Where(i, i + 1)));
    some_pass |= alone.ok();
    if (some_pass && !first.ok()) return first;
  }
  return InContext(error, from.Where(0, batch.examples));
}

}  // namespace lode::cli
