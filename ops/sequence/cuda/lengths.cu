#include "ops/sequence/cuda/lengths.h"

#include <array>

namespace lode::kernels {

absl::StatusOr<int64_t*> SendCounts(int64_t count, absl::FunctionRef<int64_t(int64_t)> value,
                                    Scratch& scratch, cuda::Context& gpu) {
  constexpr int64_t kPerLaunch = 448;
  auto* sent = scratch.Take<int64_t>(count);
  for (int64_t first = 0; first < count; first += kPerLaunch) {
    const int64_t size = std::min(kPerLaunch, count - first);
    std::array<int64_t, kPerLaunch> values = {};
    for (int64_t i = 0; i < size; ++i) values[i] = value(first + i);
    LODE_RETURN_IF_ERROR(
        gpu.ForEach(size, [=] __device__(int64_t i) { sent[first + i] = values[i]; }));
  }
  return sent;
}

absl::StatusOr<Sequences> SendSequences(int64_t count, absl::FunctionRef<int64_t(int64_t)> length,
                                        Scratch& scratch, cuda::Context& gpu) {
  int64_t rows = 0;  // SendCounts asks for each value once, in order.
  const auto offset = [&](int64_t s) { return s == 0 ? 0 : rows += length(s - 1); };
  LODE_ASSIGN_OR_RETURN(const int64_t* offsets, SendCounts(count + 1, offset, scratch, gpu));
  return Sequences{.count = count, .offsets = offsets};
}

absl::Status ReportBadLengths(const Sequences& sequences, cuda::Context& gpu) {
  if (sequences.lengths == nullptr) return absl::OkStatus();
  const cuda::FaultReporter faults = gpu.Faults(BadSequenceLength);
  return gpu.ForEach(sequences.count, [=] __device__(int64_t s) {
    const int64_t length = sequences.StatedLength(s);
    if (length != sequences.Length(s)) faults.Report(length, s, sequences.steps);
  });
}

}  // namespace lode::kernels
