// Public API: saving training, and resuming it. See docs/checkpoints.md.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/scope.h"
#include "framework/distributed/job.h"
#include "framework/io/model.h"
#include "framework/program/program.h"

namespace lode {

// Whatever else resuming needs, such as the position in the data.
using CheckpointNotes = std::map<std::string, std::string, std::less<>>;

// Writes "<prefix>.lodeckpt" and a data file beside it, with the program and each variable that it
// keeps in the scope: weights, optimizer state, step counters and random state. Makes missing
// folders. If it fails or is killed, the last checkpoint at `prefix` is still whole.
//
// In a job every rank calls it, with the program as it was before Distribute, and writes its
// shards.
absl::Status SaveCheckpoint(const std::filesystem::path& prefix, const Program& program,
                            const Scope& scope, const CheckpointNotes& notes = {}, Rank rank = {});

struct CheckpointOptions {
  // Loads only parameters, to go on with another optimizer or schedule.
  bool weights_only = false;
  // Loads only these variables.
  std::optional<std::vector<std::string>> names = std::nullopt;
  // Loads only this rank's rows of a sharded variable, however many ranks saved it.
  Rank rank = {};
  LoadLimits limits = {};
};

struct LoadedCheckpoint {
  CheckpointNotes notes;
  std::vector<std::string> skipped;  // The variables in it that were not loaded.
};

// Sets the variables of `program`, which LoadProgram(prefix) gives if it is not built again. They
// must all be in the checkpoint. A failure leaves the scope unchanged. Nothing may run on the scope
// meanwhile, since a large tensor is dropped just before its successor is read.
absl::StatusOr<LoadedCheckpoint> LoadCheckpoint(const std::filesystem::path& prefix,
                                                const Program& program, Scope& scope,
                                                const CheckpointOptions& options = {});

}  // namespace lode
