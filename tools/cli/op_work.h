// How much arithmetic and memory traffic a launch stands for.
#pragma once

#include "executor/profile.h"

namespace lode::cli {

// FLOPs are those of the plain definition, whatever a kernel saves, and are counted only for the
// ops that are made of products. Bytes count each operand once, or the rows that are used of it.
Profile::Work CountOpWork(const OpDef& def, const OpCall& call);

}  // namespace lode::cli
