// Which ops of a program serve only to train it.
#pragma once

#include <algorithm>

#include "framework/program/program.h"

namespace lode::internal {

// Paddle's attribute, and its value for an op that serves the backward pass.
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

inline bool HasBackwardPass(const Program& program) {
  const auto is_backward = [](const OpDesc& op) { return HasRole(op, kBackwardRole); };
  return !program.blocks.empty() && std::ranges::any_of(program.blocks[0].ops, is_backward);
}

}  // namespace lode::internal
