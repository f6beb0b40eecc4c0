// How an Execution runs its steps when it has a profile.
#include "executor/profile.h"
#include "executor/run/execution.h"
#include "framework/base/status.h"

namespace lode::internal {
namespace {

Profile::Entry EntryOfStep(const Schedule& schedule, const Step& step) {
  Profile::Entry entry = {.stream = StreamName(step.stream)};
  if (step.kind != Step::Kind::kLaunch) {
    entry.name = step.kind == Step::Kind::kBegin    ? "(shapes)"
                 : step.kind == Step::Kind::kStage  ? "(stage)"
                 : step.kind == Step::Kind::kUpload ? "(upload)"
                                                    : "(download)";
    if (step.kind == Step::Kind::kDownload)
      entry.output = schedule.values[step.download()].value->name;
    return entry;
  }
  const Launch& launch = schedule.launches[step.launch()];
  entry.name = launch.node->def->type;
  for (const Origin& origin : launch.node->origins) entry.ops.push_back(origin.type);
  const auto outputs = std::ranges::find_if(launch.outputs, [](auto& s) { return !s.empty(); });
  if (outputs != launch.outputs.end()) entry.output = schedule.values[outputs->front()].value->name;
  return entry;
}

bool TakesTime(const Schedule& schedule, const Step& step) {
  using enum Step::Kind;
  if (step.kind != kLaunch) return step.kind != kRecord && step.kind != kWait && step.kind != kLock;
  const Launch& launch = schedule.launches[step.launch()];
  return !launch.early && !launch.node->def->traits.view;
}

}  // namespace

absl::Status Execution::ProfileBindWeights(Profile& profile) {
  const int entry = profile.Find(&routine_, [] { return Profile::Entry{"(weights)"}; });
  return profile.Measure(entry, [&] { return BindWeights(); });
}

absl::Status Execution::ProfileStep(const Step& step, Profile& profile) {
  const bool skipped =
      repeating_ && step.kind == Step::Kind::kLaunch && schedule_.launches[step.launch()].once;
  if (skipped || !TakesTime(schedule_, step)) return RunStep(step);
  const int entry = profile.Find(&step, [&] { return EntryOfStep(schedule_, step); });
  LODE_RETURN_IF_ERROR(profile.Measure(entry, [&] {
    LODE_RETURN_IF_ERROR(RunStep(step));
    return step.stream.lane == Lane::kHost ? absl::OkStatus() : streams_[step.stream].Synchronize();
  }));
  const Layout& layout = workspace_.layout();
  if (step.kind == Step::Kind::kLaunch) {
    profile.CountKernel(entry, *schedule_.launches[step.launch()].node->def,
                        launches_[step.launch()].call);
  } else if (step.kind == Step::Kind::kUpload) {
    profile.CountCopy(entry,
                      layout.buffer(schedule_.transfers[step.transfer()].device_buffer).bytes);
  } else if (step.kind == Step::Kind::kDownload) {
    profile.CountCopy(entry, layout.BytesOf(step.download()));
  }
  return absl::OkStatus();
}

}  // namespace lode::internal
