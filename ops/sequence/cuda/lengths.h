// Getting counts to a CUDA kernel, and checking those that are already there.
#pragma once

#include "absl/functional/function_ref.h"
#include "ops/cuda/context.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {

// Puts value(0) to value(count - 1), which only the host knows, in scratch memory. They travel as
// kernel arguments, so no host buffer has to outlive the call.
absl::StatusOr<int64_t*> SendCounts(int64_t count, absl::FunctionRef<int64_t(int64_t)> value,
                                    Scratch& scratch, cuda::Context& gpu);

// Sequences::CheckLengths for lengths in device memory.
absl::Status ReportBadLengths(const Sequences& sequences, cuda::Context& gpu);

}  // namespace lode::kernels
