// What the control groups of this process let it use.
#pragma once

#include <climits>
#include <cstddef>
#include <cstdint>
#include <filesystem>

namespace lode::internal {

struct ControlGroupLimits {
  int cores = INT_MAX;  // The whole cores that the quota pays for, and at least one.
  size_t memory = SIZE_MAX;
};

// The tightest limits of the process's groups and of their ancestors, under cgroup v1 or v2.
// `root` is the folder that holds proc/ and the mount points.
ControlGroupLimits ReadControlGroupLimits(const std::filesystem::path& root);

// Those of this process, read once.
const ControlGroupLimits& OwnControlGroupLimits();

}  // namespace lode::internal
