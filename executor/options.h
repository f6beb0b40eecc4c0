// Public API: the choices made when a program is compiled.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "framework/device/place.h"

namespace lode {

// Guards the ops of a loaded program, as a DeviceGuard would have while building it.
struct GuardRule {
  // A shell-style pattern such as "lookup_table*", for an op's type or the name of any variable
  // that it writes or weight that it reads.
  std::string pattern;
  std::string device;  // "cpu", "gpu", "gpu:N", or "" to remove the op's guard.
};

struct CompileOptions {
  // The variables to return, in place of the program's own fetches.
  std::vector<std::string> fetch = {};
  // Off, each op runs alone on its plain kernel, with nothing folded, fused or sharing memory. That
  // is the reference for the optimised path.
  bool optimize = true;
  // Threads inside an op. Zero is one for each core, up to eight.
  int threads = 0;

  // For ops with no guard. An absent GPU is an error.
  Place place = CPUPlace();
  // These override the program's guards, and a later rule an earlier one.
  std::vector<GuardRule> guards = {};
  // A guard that cannot be met is an error, not a fallback to the CPU with a warning.
  bool strict = false;
  // Plans for this many GPUs, whatever the machine has, in order to look at the plan.
  std::optional<int> assume_gpus = std::nullopt;
};

struct RunOptions {
  // Asked before each step, also in the bodies of loops, so it must be cheap. Once it gives true
  // the call fails as Cancelled.
  std::function<bool()> should_stop = nullptr;
};

}  // namespace lode
