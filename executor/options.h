// Public API: the choices made when a program is compiled.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "framework/device/place.h"
#include "framework/op/precision.h"

namespace lode {

class Profile;

// Guards the ops of a loaded program, as a DeviceGuard would have while building it.
struct GuardRule {
  // A shell-style pattern such as "lookup_table*", for an op's type or the name of any variable
  // that it writes or weight that it reads.
  std::string pattern;
  std::string device;  // "cpu", "gpu", "gpu:N", or "" to remove the op's guard.
};

// What one run may take. Past a limit it fails, and the plan and the scope stay usable.
struct RunLimits {
  // Bytes of host memory that it may allocate and hold at once. By default nine tenths of what the
  // machine, or the process's control group, has.
  std::optional<int64_t> max_memory = std::nullopt;
  // Of all its loops together. A branch that is taken counts as one.
  int64_t max_trips = 10'000'000;
  // Gives each run a deadline this many seconds after it starts.
  std::optional<double> timeout = std::nullopt;
};

struct CompileOptions {
  // The variables to return, in place of the program's own fetches.
  std::vector<std::string> fetch = {};
  // Off, each op runs alone on its plain kernel, with nothing folded, fused or sharing memory. That
  // is the reference for the optimised path.
  bool optimize = true;
  // Threads inside an op. Zero is one for each core, up to eight. There are never more than the
  // affinity and the control group's quota allow.
  int threads = 0;

  // For ops with no guard. An absent GPU is an error.
  Place place = CPUPlace();
  // These override the program's guards, and a later rule an earlier one.
  std::vector<GuardRule> guards = {};
  // A guard that cannot be met is an error, not a fallback to the CPU with a warning.
  bool strict = false;
  // Plans for this many GPUs, whatever the machine has, in order to look at the plan.
  std::optional<int> assume_gpus = std::nullopt;

  RunLimits limits = {};
  Precision precision = Precision::kFp32;
  // Passes for the optimised path to leave out. docs/ops.md lists them.
  std::vector<std::string> skip_passes = {};

  // The bytes that the plan may take on the GPU of `place`; by default, what is free there. If the
  // program needs more, tables whose ops have no guard go to the host.
  std::optional<int64_t> gpu_memory = std::nullopt;
  // Fetches that stay on the GPU if they are computed there. All others come to the host.
  std::vector<std::string> leave_on_gpu = {};
  // Patterns, as in GuardRule, for the layers that a lower `precision` must leave alone.
  std::vector<std::string> keep_fp32 = {};
};

// A run that has begun to update the scope is no longer stopped.
struct RunOptions {
  // Asked before each step, also in the bodies of loops, so it must be cheap. Once it gives true
  // the call fails as Cancelled.
  std::function<bool()> should_stop = nullptr;
  // The call fails as DeadlineExceeded at the first step that would start after it.
  std::optional<std::chrono::steady_clock::time_point> deadline = std::nullopt;
  // Is told how long each step takes; see executor/profile.h. It must outlive the call.
  Profile* profile = nullptr;
};

}  // namespace lode
