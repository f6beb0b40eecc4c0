// When `lode train` steps the schedulers that Python saved, as a script would call their step().
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "executor/checkpoint.h"
#include "tools/cli/commands.h"

namespace lode::cli {

enum class SchedulerStep { kBatch, kEpoch, kNever };

// What --scheduler-step says, which it adds to the notes; or else what an earlier run noted. Fails
// if the checkpoint has a scheduler that only Python can step, unless none is to be stepped.
absl::StatusOr<SchedulerStep> ChooseSchedulerStep(const TrainFlags& flags, CheckpointNotes& notes);

// A line for people.
std::string DescribeSchedulerStep(SchedulerStep step);

}  // namespace lode::cli
