// Public API: the part of a program that inference needs.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/program/program.h"

namespace lode {

// The program that evaluates what this one trains, on the same scope. It sets `is_test` on the ops
// that have it, such as dropout, and leaves out gradients, updates, schedules and random state. The
// program's own writes to the scope, such as that of a running total, stay.
Program ForTest(Program program);

// ForTest, with only the ops and variables that lead from `feeds` to `fetches`. A feed may be a
// variable that the program computes.
absl::StatusOr<Program> ForInference(Program program, const std::vector<std::string>& feeds,
                                     const std::vector<std::string>& fetches);

}  // namespace lode
