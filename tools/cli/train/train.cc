// The loop of `lode train`.
#include <cmath>
#include <optional>

#include <algorithm>
#include "framework/base/status.h"
#include "framework/io/checkpoint/files.h"
#include "framework/io/model_files.h"
#include "tools/cli/overwrites.h"
#include "tools/cli/train/claim.h"
#include "tools/cli/train/cursor.h"
#include "tools/cli/train/earlier_run.h"
#include "tools/cli/train/origin.h"
#include "tools/cli/train/reporter.h"
#include "tools/cli/train/save_timer.h"
#include "tools/cli/train/schedulers.h"
#include "tools/cli/train/signals.h"
#include "tools/cli/train/trainee.h"

namespace lode::cli {
namespace {

constexpr char kPositionNote[] = "position";

std::string CheckpointPrefix(const Flags& flags) {
  if (!flags.train.checkpoint.empty()) return flags.train.checkpoint;
  return internal::ManifestPath(flags.model).replace_extension().string() + "-trained";
}

// So that hours of training do not end in a typing error.
absl::Status CheckWritable(const std::filesystem::path& prefix, const char* suffix) {
  LODE_RETURN_IF_ERROR(CheckPrefix(prefix));
  return OutputFile(prefix.extension() == suffix ? prefix.string() : prefix.string() + suffix)
      .Flush();
}

// `resumes_itself` is for a PREFIX that is the very checkpoint of a run to go on with.
absl::StatusOr<std::unique_ptr<Claim>> ClaimOutputs(const Flags& flags, bool resumes_itself) {
  const TrainFlags& train = flags.train;
  const std::string checkpoint = CheckpointPrefix(flags);
  OverwriteCheck check(flags, internal::CheckpointFiles(flags.model));
  LODE_RETURN_IF_ERROR(check.AddReport("--log", train.log));
  if (!train.export_to.empty()) LODE_RETURN_IF_ERROR(check.AddModel("--export", train.export_to));
  if (!resumes_itself) LODE_RETURN_IF_ERROR(check.AddCheckpoint("--checkpoint", checkpoint));
  if (!train.export_to.empty()) {
    absl::Status fit = CheckModelPrefix(train.export_to);
    if (fit.ok()) fit = CheckWritable(train.export_to, kBinaryProgramSuffix);
    LODE_RETURN_IF_ERROR(InContext(fit, "--export"));
  }
  // Such a run saves no checkpoint, so it may go beside one that trains.
  if (train.takes_no_step()) return nullptr;
  LODE_RETURN_IF_ERROR(
      InContext(CheckWritable(checkpoint, internal::kCheckpointSuffix), "--checkpoint"));
  return Claim::Make(checkpoint);
}

class Training {
 public:
  // Unless it `owns_checkpoint`, one that is there already belongs to an earlier run.
  Training(const Flags& flags, Trainee& trainee, Batches* examples, Batches* held_out,
           Cursor cursor, bool owns_checkpoint)
      : flags_(flags.train),
        checkpoint_(CheckpointPrefix(flags)),
        trainee_(trainee),
        examples_(examples),
        held_out_(held_out),
        cursor_(std::move(cursor)),
        first_step_(cursor_.steps()),
        saved_step_(first_step_),
        owns_checkpoint_(owns_checkpoint),
        earlier_({checkpoint_, flags_.log, flags_.export_to}),
        reporter_(flags, trainee.fetches(), first_step_, LastStep(), trainee.team().leads(),
                  earlier_),
        timer_(flags_.checkpoint_seconds) {}

  absl::Status Run() {
    const Team& team = trainee_.team();
    if (first_step_ > 0 && Finished()) {
      const absl::Status same = team.leads() ? cursor_.CheckSameData(*examples_) : absl::OkStatus();
      LODE_RETURN_IF_ERROR(team.Agree(InContext(same, checkpoint_)));
    }
    if (!Finished()) {
      LODE_ASSIGN_OR_RETURN(scheduler_step_, ChooseSchedulerStep(flags_, trainee_.notes()));
    }
    if (!flags_.takes_no_step()) LODE_RETURN_IF_ERROR(team.Agree(reporter_.OpenLog()));
    CatchStopSignals();
    if (first_step_ > 0) {
      reporter_.Say(Cat("resuming after step ", first_step_,
                        !Finished() ? "" : ", the last; raise --epochs for more"));
    }
    if (!Finished() && !trainee_.SchedulerSteps().empty()) {
      reporter_.Say(DescribeSchedulerStep(scheduler_step_));
    }
    absl::Status stopped = flags_.takes_no_step() ? EvaluateOnly() : TakeSteps();
    // The other ranks may be in the middle of the step, so they cannot save.
    if (diverged_ || (!stopped.ok() && !team.alone())) return stopped;
    // After a bad example too, which --resume will come to once it is mended.
    if (absl::Status saved = Save(); !saved.ok()) {
      if (!stopped.ok() && stopped != saved) PrintError(stopped);
      return saved;
    }
    if (saved_step_ > first_step_)
      reporter_.Say(Cat("saved step ", saved_step_, " as ", checkpoint_));
    LODE_RETURN_IF_ERROR(stopped);
    if (Poll().stop) {
      if (!StopSignalled()) LODE_RETURN_IF_ERROR(reporter_.status());
      return absl::CancelledError("interrupted; to go on, run the same command with --resume");
    }
    return flags_.export_to.empty() || !team.leads() ? absl::OkStatus() : Export();
  }

 private:
  // Output that fails stops the run as a signal does, so that all the ranks of a job save together.
  Team::Wishes Poll() const {
    return trainee_.team().OfAny(
        {.stop = StopSignalled() || !reporter_.status().ok(), .save = timer_.IsDue()});
  }

  absl::Status TakeSteps() {
    while (!Finished()) {
      if (cursor_.steps() == first_step_ || cursor_.taken() == 0)
        examples_->Seek(cursor_.epochs(), cursor_.taken());
      // It comes before the poll, since a signal may have cut short the pipe that this is from.
      const absl::StatusOr<Batch> batch = examples_->Next();
      const Team::Wishes wishes = Poll();
      if (wishes.stop) break;
      if (absl::Status saved = wishes.save ? Save() : absl::OkStatus(); !saved.ok()) {
        if (diverged_) return saved;
        // Stopping would lose the steps for certain, and a full disk may have room at the next try.
        reporter_.ClearBar();
        WarnOnce(Cat(saved.message(), "; training goes on, and will try to save again"));
      }
      LODE_RETURN_IF_ERROR(batch.status());
      LODE_RETURN_IF_ERROR(Step(*batch));
    }
    return absl::OkStatus();
  }

  int64_t LastEpoch() const { return flags_.epochs.value_or(flags_.steps ? INT64_MAX : 1); }

  bool Finished() const {
    return cursor_.epochs() >= LastEpoch() || cursor_.steps() >= flags_.steps.value_or(INT64_MAX);
  }

  std::optional<int64_t> LastStep() const {
    if (flags_.steps && !flags_.epochs) return flags_.steps;
    const std::optional<int64_t> last = cursor_.StepsAfter(LastEpoch(), flags_.batch);
    return last ? std::min(*last, flags_.steps.value_or(INT64_MAX)) : last;
  }

  absl::Status Step(const Batch& batch) {
    LODE_REQUIRE(batch.examples > 0, "the checkpoint is ", cursor_.taken(),
                 " examples into its epoch, but --input has no more; to train on other data, give ",
                 checkpoint_, " as PREFIX, and leave out --resume");
    StepResult result = {.step = cursor_.steps() + 1,
                         .epoch = cursor_.epochs() + 1,
                         .ends_epoch = batch.ends_epoch,
                         .examples = batch.examples};
    const TensorMap held =
        scheduler_step_ == SchedulerStep::kBatch ? TensorMap() : trainee_.SchedulerSteps();
    LODE_ASSIGN_OR_RETURN(result.values, trainee_.Step(*examples_, batch));
    if (!std::isfinite(result.values[0])) {
      return Diverged(Cat("the loss is ", std::isnan(result.values[0]) ? "NaN" : "infinite",
                          " at step ", result.step, " (", examples_->Where(0, batch.examples),
                          ")"));
    }
    cursor_.Advance(*examples_, batch);
    result.ends_run = Finished();
    if (scheduler_step_ != SchedulerStep::kEpoch || !result.ends_epoch) {
      trainee_.SetSchedulerSteps(held);
    }

    const auto every = [&](int64_t period) { return period > 0 && result.step % period == 0; };
    absl::Status evaluated;
    if (held_out_ != nullptr &&
        (result.ends_run ||
         (flags_.eval_every > 0 ? every(flags_.eval_every) : result.ends_epoch))) {
      evaluated = Evaluate(result);
    }
    reporter_.Step(result);
    LODE_RETURN_IF_ERROR(evaluated);
    return every(flags_.checkpoint_every) ? Save() : absl::OkStatus();
  }

  absl::Status EvaluateOnly() {
    if (held_out_ == nullptr) return absl::OkStatus();
    StepResult result = {.step = cursor_.steps()};
    LODE_RETURN_IF_ERROR(Evaluate(result));
    reporter_.Evaluation(result);
    return absl::OkStatus();
  }

  // Each batch counts as its examples do. Gives nothing if it is interrupted.
  absl::Status Evaluate(StepResult& result) {
    const std::vector<std::string>& names = trainee_.fetches();
    const Totals& totals = trainee_.totals();
    std::vector<double> sums(names.size());
    std::vector<double> last;
    int64_t examples = 0;
    Scope scope = trainee_.Snapshot();
    LODE_RETURN_IF_ERROR(totals.Clear(scope));
    held_out_->Seek(0, 0);
    for (bool ended = false; !ended;) {
      const absl::StatusOr<Batch> batch = held_out_->Next();
      if (Poll().stop) return absl::OkStatus();
      LODE_RETURN_IF_ERROR(batch.status());
      LODE_ASSIGN_OR_RETURN(last, trainee_.Evaluate(scope, *held_out_, *batch));
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += last[i] * batch->examples;
      examples += batch->examples;
      ended = batch->ends_epoch;
    }
    for (size_t i = 0; i < sums.size(); ++i)
      result.evaluated.push_back(totals.results.contains(names[i]) ? last[i] : sums[i] / examples);
    if (totals.auc && totals.HasBothClasses(scope)) {
      result.auc = last.back();
    } else if (totals.auc && trainee_.team().leads()) {
      reporter_.ClearBar();
      WarnOnce(
          "--eval has no AUC, which needs some labels of 0 and some above; negative ones are left "
          "out");
    }
    return absl::OkStatus();
  }

  absl::Status Save() {
    if (cursor_.steps() == saved_step_) return absl::OkStatus();
    return timer_.Time([&] {
      if (const absl::Status finite = trainee_.CheckFinite(); !finite.ok()) {
        return Diverged(Cat(finite.message(), " after step ", cursor_.steps()));
      }
      if (!owns_checkpoint_) LODE_RETURN_IF_ERROR(trainee_.team().Agree(KeepEarlierCheckpoint()));
      owns_checkpoint_ = true;
      trainee_.notes()[kPositionNote] = cursor_.ToNote();
      LODE_RETURN_IF_ERROR(trainee_.Save(checkpoint_));
      saved_step_ = cursor_.steps();
      return absl::OkStatus();
    });
  }

  absl::Status KeepEarlierCheckpoint() {
    if (!trainee_.team().leads() || !PathExists(internal::ManifestPath(checkpoint_))) {
      return absl::OkStatus();
    }
    reporter_.ClearBar();
    return earlier_.Keep("checkpoint " + checkpoint_, internal::CheckpointFiles(checkpoint_),
                         EarlierRun::Fate::kReplaced);
  }

  absl::Status Export() {
    const std::string& prefix = flags_.export_to;
    std::vector<std::filesystem::path> files = ProgramsOfPrefix(prefix);
    files.emplace_back(prefix + kWeightsSuffix);
    LODE_RETURN_IF_ERROR(earlier_.Keep("export " + prefix, files, EarlierRun::Fate::kReplaced));
    LODE_RETURN_IF_ERROR(trainee_.Export(prefix));
    reporter_.Say("exported " + prefix);
    return absl::OkStatus();
  }

  absl::Status Diverged(const std::string& what) {
    diverged_ = true;
    return Invalid(what, "; check the data, lower the learning rate or clip the gradients. ",
                   saved_step_ > first_step_ ? Cat(checkpoint_, " still holds step ", saved_step_)
                                             : "No checkpoint was written");
  }

  const TrainFlags& flags_;
  const std::string checkpoint_;
  Trainee& trainee_;
  Batches* examples_;  // Null if the run takes no step.
  Batches* held_out_;  // May be null.
  Cursor cursor_;
  const int64_t first_step_;
  int64_t saved_step_;
  bool owns_checkpoint_;
  EarlierRun earlier_;
  Reporter reporter_;
  SaveTimer timer_;
  SchedulerStep scheduler_step_ = SchedulerStep::kBatch;
  bool diverged_ = false;  // The scope is then not worth saving.
};

absl::Status CheckResumable(const Flags& flags, const std::string& checkpoint) {
  using internal::CheckpointReader;
  LODE_ASSIGN_OR_RETURN(auto named, CheckpointReader::Open(flags.model, flags.load_limits));
  LODE_ASSIGN_OR_RETURN(auto resumed, CheckpointReader::Open(checkpoint, flags.load_limits));
  const absl::Status same = CheckSameOrigin(named, resumed);
  LODE_REQUIRE(same.ok(), "cannot resume: ", checkpoint, " came from another program than ",
               flags.model, ", as ", same.message(),
               "; leave out --resume to train this one, or to go on with that run give ",
               checkpoint, " both as PREFIX and as --checkpoint");
  return absl::OkStatus();
}

absl::StatusOr<bool> HoldsRun(const std::string& prefix, const LoadLimits& limits) {
  LODE_ASSIGN_OR_RETURN(const auto reader, internal::CheckpointReader::Open(prefix, limits));
  return reader.notes().contains(kPositionNote);
}

}  // namespace

absl::Status TrainCommand(const Flags& flags) {
  const TrainFlags& train = flags.train;
  LODE_ASSIGN_OR_RETURN(const Team team, train.distributed ? Team::Join() : Team());
  LODE_REQUIRE(team.alone() ||
                   std::ranges::count(flags.inputs, "-") + std::ranges::count(train.eval, "-") == 0,
               "only one rank can read standard input; name a file that they all can read");
  LODE_REQUIRE(
      std::ranges::count(flags.inputs, "-") == 0 || std::ranges::count(train.eval, "-") == 0,
      "--input and --eval cannot both read standard input; name a file for one of them");
  const std::string checkpoint = CheckpointPrefix(flags);
  LODE_ASSIGN_OR_RETURN(const bool holds_run, HoldsRun(flags.model, flags.load_limits));
  const bool is_own_checkpoint =
      SameFile(internal::ManifestPath(flags.model), internal::ManifestPath(checkpoint));
  const absl::StatusOr<std::unique_ptr<Claim>> claim =
      team.leads() ? ClaimOutputs(flags, train.resume && holds_run && is_own_checkpoint) : nullptr;
  LODE_RETURN_IF_ERROR(team.Agree(claim.status()));

  const bool from_checkpoint = train.resume && PathExists(internal::ManifestPath(checkpoint));
  if (from_checkpoint) LODE_RETURN_IF_ERROR(CheckResumable(flags, checkpoint));
  LODE_ASSIGN_OR_RETURN(const auto trainee,
                        Trainee::Open(from_checkpoint ? checkpoint : flags.model, flags, team));
  std::unique_ptr<Batches> examples;
  if (!train.takes_no_step()) {
    LODE_ASSIGN_OR_RETURN(
        examples, Batches::Open(flags.inputs, flags, trainee->program(), trainee->training(), team,
                                /*for_training=*/true));
  }
  std::unique_ptr<Batches> held_out;
  if (!train.eval.empty()) {
    LODE_ASSIGN_OR_RETURN(
        held_out, Batches::Open(train.eval, flags, trainee->program(), trainee->evaluation(), team,
                                /*for_training=*/false));
  }
  if (train.takes_no_step()) {
    if (train.resume && !from_checkpoint && team.leads())
      WarnOnce(Cat("there is no run at ", checkpoint, ", so this one takes ", flags.model));
    return Training(flags, *trainee, nullptr, held_out.get(), {}, /*owns_checkpoint=*/false).Run();
  }

  Cursor cursor(*examples, !train.no_shuffle, train.seed);
  const CheckpointNotes& notes = trainee->notes();
  if (const auto position = notes.find(kPositionNote); train.resume && position != notes.end()) {
    LODE_RETURN_IF_ERROR(cursor.Restore(position->second));
  } else if (train.resume && team.leads()) {
    WarnOnce(Cat("there is no run to resume at ", checkpoint, ", so this one starts at step 1"));
  }
  return Training(flags, *trainee, examples.get(), held_out.get(), std::move(cursor),
                  /*owns_checkpoint=*/from_checkpoint && notes.contains(kPositionNote))
      .Run();
}

}  // namespace lode::cli
