#include "ops/cuda/context.h"
#include "ops/nn/kernels/dropout.h"

namespace lode::kernels {

absl::Status RunCuda(const DropoutArgs& op, cuda::Context& gpu) {
  const bool is_test = op.attrs.is_test;
  const float probability = op.attrs.dropout_prob;
  const float factor = DropoutFactor(op.attrs);
  const uint64_t seed = is_test ? 0 : DropoutSeed(op);
  const float* x = op.x.as<float>();
  float* out = op.out.as<float>();
  return gpu.ForEach(op.x.numel(), [=] __device__(int64_t i) {
    out[i] = is_test || DropoutKeeps(seed, i, probability) ? x[i] * factor : 0;
  });
}

}  // namespace lode::kernels
