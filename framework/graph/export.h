// Public API: the part of a program that inference needs.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/program/program.h"

namespace lode {

// Sets `is_test` on the ops that have it, such as dropout.
Program ForTest(Program program);

// ForTest, with only the ops and variables that lead from `feeds` to `fetches`. A feed may be a
// variable that the program computes.
absl::StatusOr<Program> ForInference(Program program, const std::vector<std::string>& feeds,
                                     const std::vector<std::string>& fetches);

}  // namespace lode
