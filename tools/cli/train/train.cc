// The loop of `lode train`.
#include <atomic>
#include <cmath>
#include <csignal>
#include <numeric>

#include "framework/base/status.h"
#include "framework/io/checkpoint/files.h"
#include "framework/io/model_files.h"
#include "tools/cli/train/cursor.h"
#include "tools/cli/train/reporter.h"
#include "tools/cli/train/trainee.h"

namespace lode::cli {
namespace {

constexpr char kPositionNote[] = "position";
constexpr char kSchedulerNote[] = "lr_scheduler";  // Python's static.save writes it.

std::atomic<bool> interrupted = false;

// The second signal of a kind ends the process, which leaves the last checkpoint whole too.
void CatchInterruptions() {
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

std::string CheckpointPrefix(const Flags& flags) {
  if (!flags.train.checkpoint.empty()) return flags.train.checkpoint;
  return internal::ManifestPath(flags.model).replace_extension().string() + "-trained";
}

// So that hours of training do not end in a typing error.
absl::Status CheckWritable(const std::filesystem::path& prefix, const char* flag) {
  LODE_RETURN_IF_ERROR(InContext(CheckPrefix(prefix), flag));
  return InContext(OutputFile(internal::ManifestPath(prefix)).Close(), flag);
}

class Training {
 public:
  Training(const Flags& flags, Trainee& trainee, Examples& examples, Examples* held_out,
           Cursor cursor)
      : flags_(flags.train),
        checkpoint_(CheckpointPrefix(flags)),
        trainee_(trainee),
        examples_(examples),
        held_out_(held_out),
        cursor_(std::move(cursor)),
        first_step_(cursor_.steps()),
        saved_step_(first_step_),
        last_step_(LastStep()),
        reporter_(flags, trainee.fetches(), first_step_, last_step_, trainee.team().leads()) {}

  absl::Status Run() {
    LODE_RETURN_IF_ERROR(reporter_.OpenLog());
    if (first_step_ > 0) {
      reporter_.Say(Cat("resuming after step ", first_step_,
                        first_step_ < last_step_ ? "" : ", the last; raise --epochs for more"));
    }
    CatchInterruptions();
    absl::Status stopped;
    while (stopped.ok() && cursor_.steps() < last_step_ && !Interrupted()) stopped = Step();
    // The other ranks may be in the middle of the step, so they cannot save.
    if (diverged_ || (!stopped.ok() && !trainee_.team().alone())) return stopped;
    // After a bad example too, which --resume will come to once it is mended.
    if (absl::Status saved = Save(); !saved.ok()) {
      if (!stopped.ok() && stopped != saved) PrintError(stopped);
      return saved;
    }
    if (saved_step_ > first_step_)
      reporter_.Say(Cat("saved step ", saved_step_, " as ", checkpoint_));
    LODE_RETURN_IF_ERROR(stopped);
    if (Interrupted()) {
      return absl::CancelledError("interrupted; to go on, run the same command with --resume");
    }
    if (flags_.export_to.empty()) return absl::OkStatus();
    LODE_RETURN_IF_ERROR(trainee_.Export(flags_.export_to));
    reporter_.Say("exported " + flags_.export_to);
    return absl::OkStatus();
  }

 private:
  bool Interrupted() const { return trainee_.team().Any(interrupted); }

  int64_t LastStep() const {
    if (flags_.steps && !flags_.epochs) return *flags_.steps;
    return std::min(cursor_.StepsAfter(flags_.epochs.value_or(1), flags_.batch),
                    flags_.steps.value_or(INT64_MAX));
  }

  absl::Status Step() {
    const absl::Span<const int64_t> batch = cursor_.Peek(flags_.batch);
    StepResult result = {
        .step = cursor_.steps() + 1, .epoch = cursor_.epochs() + 1, .examples = std::ssize(batch)};
    LODE_ASSIGN_OR_RETURN(result.values, trainee_.Step(examples_, batch));
    if (!std::isfinite(result.values[0])) {
      return Diverged(Cat("the loss is ", std::isnan(result.values[0]) ? "NaN" : "infinite",
                          " at step ", result.step, " (", examples_.Where(batch), ")"));
    }
    cursor_.Advance(result.examples);
    result.ends_epoch = cursor_.between_epochs();

    const auto every = [&](int64_t period) { return period > 0 && result.step % period == 0; };
    absl::Status evaluated;
    if (held_out_ != nullptr &&
        (result.step == last_step_ ||
         (flags_.eval_every > 0 ? every(flags_.eval_every) : result.ends_epoch))) {
      evaluated = Evaluate(result.evaluated);
    }
    LODE_RETURN_IF_ERROR(reporter_.Step(result));
    LODE_RETURN_IF_ERROR(evaluated);
    return every(flags_.checkpoint_every) ? Save() : absl::OkStatus();
  }

  // Each batch counts as its examples do. Gives nothing if it is interrupted.
  absl::Status Evaluate(std::vector<double>& means) {
    std::vector<double> sums(trainee_.fetches().size());
    const int64_t total = held_out_->size();
    for (int64_t first = 0; first < total; first += flags_.batch) {
      if (Interrupted()) return absl::OkStatus();
      std::vector<int64_t> batch(std::min(flags_.batch, total - first));
      std::iota(batch.begin(), batch.end(), first);
      LODE_ASSIGN_OR_RETURN(const auto values, trainee_.Evaluate(*held_out_, batch));
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += values[i] * std::ssize(batch);
    }
    for (const double sum : sums) means.push_back(sum / total);
    return absl::OkStatus();
  }

  absl::Status Save() {
    if (cursor_.steps() == saved_step_) return absl::OkStatus();
    if (const absl::Status finite = trainee_.CheckFinite(); !finite.ok()) {
      return Diverged(Cat(finite.message(), " after step ", cursor_.steps()));
    }
    trainee_.notes()[kPositionNote] = cursor_.ToNote();
    LODE_RETURN_IF_ERROR(trainee_.Save(checkpoint_));
    saved_step_ = cursor_.steps();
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
  Examples& examples_;
  Examples* held_out_;  // May be null.
  Cursor cursor_;
  const int64_t first_step_;
  int64_t saved_step_;
  const int64_t last_step_;
  Reporter reporter_;
  bool diverged_ = false;  // The scope is then not worth saving.
};

}  // namespace

absl::Status TrainCommand(const Flags& flags) {
  const TrainFlags& train = flags.train;
  LODE_ASSIGN_OR_RETURN(const Team team, train.distributed ? Team::Join() : Team());
  LODE_REQUIRE(team.alone() || flags.input != "-",
               "only one rank can read standard input; name a file that they all can read");
  const std::string checkpoint = CheckpointPrefix(flags);
  const bool has_checkpoint = PathExists(internal::ManifestPath(checkpoint));
  LODE_ASSIGN_OR_RETURN(
      const auto trainee,
      Trainee::Open(train.resume && has_checkpoint ? checkpoint : flags.model, flags, team));
  LODE_ASSIGN_OR_RETURN(Examples examples,
                        Examples::Open(flags.input, trainee->program(), flags.max_request_size));
  std::optional<Examples> held_out;
  if (!train.eval.empty()) {
    LODE_ASSIGN_OR_RETURN(held_out,
                          Examples::Open(train.eval, trainee->program(), flags.max_request_size));
  }
  if (team.leads()) LODE_RETURN_IF_ERROR(CheckWritable(checkpoint, "--checkpoint"));
  if (team.leads() && !train.export_to.empty())
    LODE_RETURN_IF_ERROR(CheckWritable(train.export_to, "--export"));

  Cursor cursor(examples.size(), !train.no_shuffle, train.seed);
  const CheckpointNotes& notes = trainee->notes();
  if (const auto position = notes.find(kPositionNote); train.resume && position != notes.end()) {
    LODE_RETURN_IF_ERROR(cursor.Restore(position->second));
  } else if (train.resume && team.leads()) {
    WarnOnce(Cat("there is no run to resume at ", checkpoint, ", so this one starts at step 1"));
  } else if (has_checkpoint && team.leads()) {
    WarnOnce(Cat(checkpoint, " will be replaced at the first save; --resume goes on from it"));
  }
  if (notes.contains(kSchedulerNote) && team.leads()) {
    WarnOnce("the learning rate stays as it was saved, since its scheduler is a Python object");
  }
  return Training(flags, *trainee, examples, held_out ? &*held_out : nullptr, std::move(cursor))
      .Run();
}

}  // namespace lode::cli
