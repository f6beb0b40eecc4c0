#include "ops/optimizer/kernels/update.h"

#include "ops/cuda/context.h"

namespace lode::kernels {
namespace {

struct GpuStep {
  simd::UpdateRule<float> rule;
  bool skipped;
};

absl::Status LaunchUpdate(const UpdateCall& call, Scratch& scratch, cuda::Context& gpu) {
  for (const UpdateCall::Updated& each : call.updated) {
    if (each.after == nullptr) continue;
    LODE_RETURN_IF_ERROR(gpu.Copy(each.after->data, each.before->data, each.before->byte_size()));
  }
  const Updater<float> updater(call);
  const int64_t rows = call.rows != nullptr ? call.updated[UpdateCall::kParam].before->rows() : 0;
  const int64_t count = call.rows != nullptr ? call.rows->rows() : 0;
  const cuda::FaultReporter faults = gpu.Faults(RowOutsideParameter);
  // One thread reads the fault flag, which is in host memory, and changes what all the others need.
  auto* step = scratch.Take<GpuStep>(1);
  LODE_RETURN_IF_ERROR(gpu.ForEach(1, [=] __device__(int64_t) {
    step->skipped = faults.AnyReported();
    if (!step->skipped) step->rule = updater.BeginStep();
  }));
  return gpu.ForEach(call.grad.numel(), [=] __device__(int64_t i) {
    if (step->skipped) return;
    const simd::UpdateArrays<float>& arrays = updater.arrays;
    int64_t at = i;
    if (arrays.rows != nullptr) {
      const auto [index, column] = cuda::Divide(i, arrays.width);
      const int64_t row = arrays.rows[index];
      if (row == kNoRow && (index + 1 == count || arrays.rows[index + 1] == kNoRow)) return;
      if (!faults.InRange(row, index, rows)) return;
      at = row * arrays.width + column;
    }
    const simd::UpdateRule<float> rule = step->rule;
    updater.Apply(rule, arrays.gradient[i], at);
  });
}

}  // namespace

absl::Status RunCuda(const SgdArgs& op, cuda::Context& gpu) {
  return LaunchUpdate(CallOf(op), op.scratch, gpu);
}

absl::Status RunCuda(const MomentumArgs& op, cuda::Context& gpu) {
  return LaunchUpdate(CallOf(op), op.scratch, gpu);
}

absl::Status RunCuda(const AdagradArgs& op, cuda::Context& gpu) {
  return LaunchUpdate(CallOf(op), op.scratch, gpu);
}

absl::Status RunCuda(const AnyAdamArgs& op, cuda::Context& gpu) {
  return LaunchUpdate(CallOf(op), op.scratch, gpu);
}

}  // namespace lode::kernels
