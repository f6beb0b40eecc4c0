// A model, loaded and compiled as the flags say.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "executor/plan.h"
#include "tools/cli/commands.h"

namespace lode::cli {

absl::StatusOr<CompileOptions> OptionsFromFlags(const Flags& flags);

// It never trains: of a checkpoint it has the forward pass.
struct Session {
  // Unless `keep_weights`, the plan may take them out of the scope, to hold them only once.
  static absl::StatusOr<Session> Open(const Flags& flags, bool keep_weights = false);

  Program program;
  CompileOptions options;
  std::unique_ptr<Scope> scope;
  Plan plan;
  std::vector<std::filesystem::path> model_files;  // Listed only if the command writes a file.
};

// A plan that is only looked at, and so needs no weights. Sizes are for the first request.
struct Outlook {
  static absl::StatusOr<Outlook> Open(const Flags& flags);

  Plan plan;
  PlanReport report;
  std::vector<std::filesystem::path> model_files;
};

}  // namespace lode::cli
