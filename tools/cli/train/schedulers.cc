#include "tools/cli/train/schedulers.h"

#include "framework/base/status.h"
#include "framework/io/checkpoint/schedulers.h"
#include "tools/cli/formats/json_tensor.h"

namespace lode::cli {
namespace {

constexpr char kSchedulerStepNote[] = "scheduler_step";
constexpr char kKeepRate[] = ", or keep the saved rate with --scheduler-step never";

std::string KindOfScheduler(const std::string& note) {
  simdjson::dom::parser parser;
  const absl::StatusOr<Json> json = ParseJson(parser, note);
  std::string_view kind;
  return json.ok() && (*json)["kind"].get(kind) == simdjson::SUCCESS ? std::string(kind)
                                                                     : "a scheduler";
}

}  // namespace

absl::StatusOr<SchedulerStep> ChooseSchedulerStep(const TrainFlags& flags, CheckpointNotes& notes) {
  if (!flags.scheduler_step.empty()) notes[kSchedulerStepNote] = flags.scheduler_step;
  const auto noted = notes.find(kSchedulerStepNote);
  const std::string choice = noted != notes.end() ? noted->second : "";
  if (choice == "never") return SchedulerStep::kNever;
  if (const auto classes = notes.find(internal::kPythonOnlyNote); classes != notes.end()) {
    return Invalid("the learning rate follows ", classes->second,
                   ", which only Python can step; train in Python, use another of "
                   "lode.optimizer.lr's schedulers or a rate that the program computes",
                   kKeepRate);
  }
  if (const auto lone = notes.find(internal::kLoneSchedulerNote); lone != notes.end()) {
    return Invalid("the learning rate follows ", KindOfScheduler(lone->second),
                   ", whose schedule Lode 0.1 did not save; build the program in Python, and call "
                   "static.load and then static.save",
                   kKeepRate);
  }
  return choice == "epoch" ? SchedulerStep::kEpoch : SchedulerStep::kBatch;
}

std::string DescribeSchedulerStep(SchedulerStep step) {
  if (step == SchedulerStep::kNever) return "the scheduler does not step";
  if (step == SchedulerStep::kEpoch) return "the scheduler steps after each epoch";
  return "the scheduler steps after each batch; if it counts epochs, use --scheduler-step epoch";
}

}  // namespace lode::cli
