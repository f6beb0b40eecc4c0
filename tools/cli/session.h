// A model, loaded and compiled as the flags say.
#pragma once

#include <memory>

#include "executor/plan.h"
#include "tools/cli/commands.h"

namespace lode::cli {

absl::StatusOr<CompileOptions> OptionsFromFlags(const Flags& flags);

struct Session {
  // Unless `keep_weights`, the plan may take them out of the scope, to hold them only once.
  static absl::StatusOr<Session> Open(const Flags& flags, bool keep_weights = false);

  Program program;
  CompileOptions options;
  std::unique_ptr<Scope> scope;
  Plan plan;
};

// A plan that is only looked at, and so needs no weights. Sizes are for the first request.
struct Outlook {
  static absl::StatusOr<Outlook> Open(const Flags& flags);

  Plan plan;
  PlanReport report;
};

}  // namespace lode::cli
