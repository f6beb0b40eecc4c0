// How a kernel tells the host of bad data without stopping the GPU.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "absl/status/status.h"

namespace lode::cuda {

// Words the error for a bad `value` at `position`. An op's CPU kernel uses the same function.
using DescribeFault = absl::Status (*)(int64_t value, int64_t position, int64_t limit);

// One for each stream, in pinned memory that the GPU writes directly, so that a run with no fault
// pays for no copy. A GPU's atomics on such memory are not atomic for the host, which therefore
// never writes what the GPU does: rather than clear a fault, it counts those that it has taken.
struct alignas(128) FaultRecord {
  int claims;     // Goes up when the first thread reports.
  int completed;  // Follows once the rest can be read.
  int tag;
  int code;  // Stands for a DescribeFault.
  int64_t value;
  int64_t position;
  int64_t limit;
  alignas(128) int taken;  // The host's, in a cache line of its own.
};

// Passed to a kernel by value. Of several faults, any one may be the one that is kept.
struct FaultReporter {
  // The kernel must then carry on and leave harmless values.
  __device__ void Report(int64_t value, int64_t position, int64_t limit) const {
    volatile FaultRecord& fault = *record;
    if (AnyReported() || atomicCAS(&record->claims, taken, taken + 1) != taken) return;
    fault.tag = tag;
    fault.code = code;
    fault.value = value;
    fault.position = position;
    fault.limit = limit;
    __threadfence_system();
    fault.completed = taken + 1;
  }

  // Whether a kernel of this stream has reported a fault that the host had not taken when this
  // kernel was queued.
  __device__ bool AnyReported() const {
    return static_cast<volatile FaultRecord*>(record)->claims != taken;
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
  int taken;
};

}  // namespace lode::cuda
