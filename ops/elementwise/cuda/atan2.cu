#include "ops/elementwise/cuda/elementwise.h"
#include "ops/elementwise/kernels/atan2.h"

namespace lode::kernels {

absl::Status RunCuda(const Atan2Args& op, cuda::Context& gpu) {
  const float* y = op.x1.as<float>();
  const float* x = op.x2.as<float>();
  float* out = op.out.as<float>();
  return gpu.ForEach(op.out.numel(),
                     [=] __device__(int64_t i) { out[i] = std::atan2(y[i], x[i]); });
}

absl::Status RunCuda(const Atan2BackwardArgs& op, cuda::Context& gpu) {
  return ChainPairsOnGpu(GradientsOf(op), Atan2Derivatives{}, gpu);
}

}  // namespace lode::kernels
