// Turns a compiled routine into its public report.
#pragma once

#include <optional>

#include "absl/types/span.h"
#include "executor/compile/routine.h"
#include "executor/report.h"

namespace lode::internal {

// The sizes are those that InferWithoutRunning gives for `declared` and `given`.
PlanReport Describe(const Routine& routine, absl::Span<const VarDesc> declared,
                    absl::Span<const std::optional<Tensor>> given);

}  // namespace lode::internal
