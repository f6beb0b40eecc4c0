// How a saved program tells its backward pass from the rest, so that it can be built again.
#pragma once

#include "framework/graph/training.h"

namespace lode::internal {

inline constexpr int kSeedRole = 257;  // The op that starts a target's gradient as ones.
// On that op: the variables that were treated as constants.
inline constexpr char kStoppedAttr[] = "no_grad_set";

}  // namespace lode::internal
