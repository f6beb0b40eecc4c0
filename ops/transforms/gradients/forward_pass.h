// The program that is being differentiated, as a private copy in the form that gradients need.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "framework/analysis/dependencies.h"
#include "framework/builder/program_builder.h"

namespace lode::internal {

struct ForwardPass {
  // Other spellings are translated, and an op has all its outputs, declared as they are inferred.
  std::vector<std::vector<OpDesc>> ops;  // By block.
  std::vector<BlockUsage> usage;
  // The variables that vary with a source and that a target varies with.
  VariableNames active;
  // Losses that `ops` takes from a softmax's logits, as the program has them, by block and
  // position. They go back into the program, so that a later gradient can still stop at the
  // softmax.
  std::map<std::pair<int, size_t>, OpDesc> own_losses;
};

// Translates the other spellings in the builder's own program, and corrects its declarations.
absl::Status ExpandAliases(ProgramBuilder& builder);

// Declares in `builder` the variables that the copy has and its program has not.
absl::StatusOr<ForwardPass> ReadForwardPass(ProgramBuilder& builder, const VariableNames& sources,
                                            const VariableNames& targets,
                                            const VariableNames& stopped);

}  // namespace lode::internal
