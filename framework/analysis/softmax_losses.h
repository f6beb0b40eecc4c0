// A softmax rounds small probabilities to 0, and a loss on those is then infinite and has no
// gradient. So the importer and differentiation both compute such a loss from the logits.
#pragma once

#include <map>
#include <vector>

#include "absl/status/status.h"
#include "framework/analysis/dependencies.h"
#include "framework/graph/translation.h"
#include "framework/program/program.h"

namespace lode::internal {

// A softmax, and then the ops that reshape, transpose or pick from its result.
using SoftmaxChain = std::vector<const OpDesc*>;

// The program's logarithms and cross entropies whose input is the result of such a chain.
std::map<const OpDesc*, SoftmaxChain> FindSoftmaxLosses(const Program& program,
                                                        const std::vector<BlockUsage>& usage);

// Emits ops that give the same result from the logits. Only the last writes the op's outputs.
absl::Status TranslateSoftmaxLoss(Translation& translation, const SoftmaxChain& chain);

}  // namespace lode::internal
