// The one variable from which a built program's random ops take their seeds.
//
// The op next_seed advances it before each of them, so it is all that a checkpoint needs, and every
// call and every iteration of a loop draws anew.
#pragma once

#include "framework/op/op_def.h"
#include "framework/program/program.h"

namespace lode::internal {

inline constexpr char kRandomState[] = "@RANDOM_STATE@";
inline constexpr char kNextSeedOp[] = "next_seed";
inline constexpr char kSeedSlot[] = "Seed";

// Whether the op draws, and has no seed of its own.
bool NeedsSeed(const OpDef& def, const OpDesc& op);

// Leaves the random ops to seed themselves, as Paddle's do.
void DropRandomState(Program& program);

}  // namespace lode::internal
