// Puts a backward pass and its recordings into the program, without what is of no use.
#pragma once

#include <vector>

#include "ops/transforms/gradients/forward_pass.h"
#include "ops/transforms/gradients/tape.h"

namespace lode::internal {

// The backward pass is the ops of block 0 from `first_op` on, with their sub-blocks. It must give
// `results`. Variables that are not in `kept` are dropped if no op names them.
void CommitBackwardPass(Program& program, ForwardPass forward, std::vector<Recording> recordings,
                        size_t first_op, VariableNames results, const VariableNames& kept);

}  // namespace lode::internal
