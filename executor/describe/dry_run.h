// Infers a routine's shapes without running it.
#pragma once

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "executor/compile/routine.h"
#include "framework/program/program.h"

namespace lode::internal {

struct DryRun {
  Table<PlacedValue, Operand> operands;  // What could not be foreseen has unknown sizes.
  std::vector<Tensor> tensors;           // What they point to, where their values are known.
};

// `given` has an entry for each of the graph's feeds. An empty one gets the sizes in `declared`,
// with 1 for an unknown one, or if it is not declared stays unknown.
DryRun InferWithoutRunning(const Routine& routine, absl::Span<const VarDesc> declared,
                           absl::Span<const std::optional<Tensor>> given);

}  // namespace lode::internal
