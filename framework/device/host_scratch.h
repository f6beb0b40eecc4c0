// Kernels' working space on the CPU, counted against the run's limit on memory.
#pragma once

#include <new>

#include "absl/status/status.h"
#include "framework/base/scratch.h"

namespace lode::internal {

Scratch MakeHostScratch();

// The error for what a kernel has thrown.
absl::Status OutOfWorkingSpace(const std::bad_alloc& thrown);

}  // namespace lode::internal
