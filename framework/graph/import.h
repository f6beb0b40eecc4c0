// Turns a program into a graph.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/graph/graph.h"
#include "framework/program/program.h"

namespace lode {

// Translates other spellings, and leaves out the ops that neither `fetches` nor a write to a
// persistable variable needs. A variable that is read before it is written is a feed, or if it is
// persistable comes from the scope.
absl::StatusOr<std::unique_ptr<Graph>> ImportProgram(const Program& program,
                                                     const std::vector<std::string>& fetches,
                                                     bool fold);

// Fails for the first op whose inputs are known to be of a dtype that it does not take. A plan
// leaves that to the run, which may never reach the op.
absl::Status CheckKnownInputs(const Graph& graph);

}  // namespace lode
