// What a schedule does with the tensors that it is given: feeds, and the results of control ops.
#pragma once

#include "executor/compile/schedule.h"

namespace lode::internal {

// Sets `read_on_host` and `read_on_gpu` of each given buffer.
void NoteWhereGivenTensorsAreRead(Schedule& schedule);

// For a body, after FindLifetimes. Sets `reuses_input` along the ops that turn a given tensor into
// a result in place, so that an iteration which changes or extends a value does not copy all of it.
void ReuseCarriedMemory(Schedule& schedule);

}  // namespace lode::internal
