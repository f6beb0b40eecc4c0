// Getting counts to a CUDA kernel, checking those that are already there, and finding rows by them.
#pragma once

#include "absl/functional/function_ref.h"
#include "ops/cuda/context.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {

// Puts value(0) to value(count - 1), which only the host knows, in scratch memory. They travel as
// kernel arguments, so no host buffer has to outlive the call.
absl::StatusOr<int64_t*> SendCounts(int64_t count, absl::FunctionRef<int64_t(int64_t)> value,
                                    Scratch& scratch, cuda::Context& gpu);

// As SendCounts, for the offsets of sequences of these lengths.
absl::StatusOr<Sequences> SendSequences(int64_t count, absl::FunctionRef<int64_t(int64_t)> length,
                                        Scratch& scratch, cuda::Context& gpu);

// A row of a batch that is not time-major, as a step of one of its sequences or of its padding.
struct SequenceStep {
  __device__ SequenceStep(const Sequences& sequences, int64_t row)
      : s(sequences.offsets != nullptr ? SequenceHolding(row, sequences.offsets, sequences.count)
                                       : cuda::Divide(row, sequences.steps).quotient),
        step(row - sequences.Row(s, 0)) {}

  int64_t s;
  int64_t step;
};

// Sequences::CheckLengths for lengths in device memory.
absl::Status ReportBadLengths(const Sequences& sequences, cuda::Context& gpu);

}  // namespace lode::kernels
