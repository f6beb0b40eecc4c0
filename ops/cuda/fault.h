// How a kernel tells the host of bad data without stopping the GPU.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "absl/status/status.h"

namespace lode::cuda {

// Words the error for a bad `value` at `position`. An op's CPU kernel uses the same function.
using DescribeFault = absl::Status (*)(int64_t value, int64_t position, int64_t limit);

// One for each stream, in pinned memory that the GPU writes directly, so that a run with no fault
// pays for no copy.
struct alignas(64) FaultRecord {
  int claimed;   // By the first thread to report.
  int complete;  // Set once the rest can be read.
  int tag;
  int code;  // Stands for a DescribeFault.
  int64_t value;
  int64_t position;
  int64_t limit;
};

// Passed to a kernel by value. Of several faults, any one may be the one that is kept.
struct FaultReporter {
  // The kernel must then carry on and leave harmless values.
  __device__ void Report(int64_t value, int64_t position, int64_t limit) const {
    volatile FaultRecord& fault = *record;
    if (fault.claimed != 0 || atomicCAS(&record->claimed, 0, 1) != 0) return;
    fault.tag = tag;
    fault.code = code;
    fault.value = value;
    fault.position = position;
    fault.limit = limit;
    __threadfence_system();
    fault.complete = 1;
  }

  // Returns whether `value` is in [0, limit), and reports it if not.
  __device__ bool InRange(int64_t value, int64_t position, int64_t limit) const {
    if (value >= 0 && value < limit) return true;
    Report(value, position, limit);
    return false;
  }

  FaultRecord* record;
  int tag;
  int code;
};

}  // namespace lode::cuda
