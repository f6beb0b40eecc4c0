#include <algorithm>

#include "ops/cuda/context.h"
#include "ops/optimizer/args.h"

namespace lode::kernels {
namespace {

// Each of `parts` warps sums a share of the values, or of their squares.
absl::Status LaunchPartialSums(const float* values, int64_t count, bool square, int64_t parts,
                               float* sums, cuda::Context& gpu) {
  return gpu.ForEachByWarp(parts, [=] __device__(int64_t part, int lane) {
    float sum = 0;
    for (int64_t i = part * cuda::kWarpSize + lane; i < count; i += parts * cuda::kWarpSize) {
      sum += square ? values[i] * values[i] : values[i];
    }
    sum = cuda::WarpSum(sum);
    if (lane == 0) sums[part] = sum;
  });
}

}  // namespace

absl::Status RunCuda(const SumOfSquaresArgs& op, cuda::Context& gpu) {
  constexpr int64_t kLeastShare = 1024;
  constexpr int64_t kMostParts = 2048;
  const int64_t parts = std::clamp<int64_t>(op.x.numel() / kLeastShare, 1, kMostParts);
  float* sums = parts == 1 ? op.out.as<float>() : op.scratch.Take<float>(parts);
  LODE_RETURN_IF_ERROR(LaunchPartialSums(op.x.as<float>(), op.x.numel(), true, parts, sums, gpu));
  if (parts == 1) return absl::OkStatus();
  return LaunchPartialSums(sums, parts, false, 1, op.out.as<float>(), gpu);
}

}  // namespace lode::kernels
