// Works out when each buffer is in use, and so which may share memory.
#pragma once

#include "executor/compile/schedule.h"

namespace lode::internal {

// Gives each buffer its first and last step, and takes those that outlive them out of the arenas.
void FindLifetimes(Schedule& schedule);

// A buffer stays in its arena only if one stream alone uses it, within one segment. Then the order
// of the steps is the order of its uses, and an arena may be replaced between segments.
void AssignStorage(Schedule& schedule, bool share_memory);

}  // namespace lode::internal
