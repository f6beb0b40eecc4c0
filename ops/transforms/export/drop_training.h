// Takes out of a program the ops that serve only to train it.
#pragma once

#include "framework/program/program.h"

namespace lode::internal {

// Removes the backward pass, all that follows from its results, the updates, and what only those
// need, such as a schedule. Variables and fetches go with their ops. Other writes to the scope
// stay.
void DropTraining(Program& program);

}  // namespace lode::internal
