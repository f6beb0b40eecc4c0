// Makes a program refuse to combine the rows of ragged operands whose sequences differ.
#pragma once

#include "framework/graph/graph.h"
#include "framework/program/program.h"

namespace lode::internal {

// Whether a builder declared all its feeds. A loaded program keeps Paddle's looser rules.
bool WasBuilt(const Program& program);

// Adds a check for each op that pairs the rows of ragged inputs, also in loops and branches. Inputs
// whose offsets have one source need none.
void RequirePairedOffsets(Graph& graph);

}  // namespace lode::internal
