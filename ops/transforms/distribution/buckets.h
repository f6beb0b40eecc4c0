// Sums dense gradients over the ranks while the backward pass goes on.
#pragma once

#include <map>
#include <string>

#include "framework/builder/program_builder.h"

namespace lode::internal {

// `sums` has, by the name of each of this rank's gradients, the variable to put the sum in. A
// bucket starts just after the op that fills it, and is awaited at the end of the program so far.
void AppendBucketSums(ProgramBuilder& builder, const std::map<std::string, Var>& sums);

}  // namespace lode::internal
