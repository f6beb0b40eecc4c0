// How a saved program tells its backward pass from the rest, so that it can be built again.
#pragma once

#include "framework/program/program.h"

namespace lode::internal {

// Paddle's attribute and numbers.
inline constexpr char kRoleAttr[] = "op_role";
inline constexpr int kBackwardRole = 1;
inline constexpr int kSeedRole = 257;  // The op that starts a target's gradient as ones.
// On that op: the variables that were treated as constants.
inline constexpr char kStoppedAttr[] = "no_grad_set";

inline bool HasRole(const OpDesc& op, int role) {
  const auto attr = op.attrs.find(kRoleAttr);
  return attr != op.attrs.end() && attr->second.ints.size() == 1 &&
         (attr->second.ints[0] & role) == role;
}

}  // namespace lode::internal
