#include "ops/cuda/context.h"

#include "ops/quantization/kernels/levels.h"

namespace lode::kernels {
namespace {

template <class Function>
absl::Status LaunchWithScales(const Operand& input, const Operand& scale, int64_t axis,
                              Operand& output, Function function, cuda::Context& gpu) {
  const AxisSplit split = SplitByScales(input, axis);
  const float* x = input.as<float>();
  const float* scales = scale.as<float>();
  float* out = output.as<float>();
  return gpu.ForEach(input.numel(), [=] __device__(int64_t i) {
    out[i] = function(x[i], scales[split.size == 1 ? 0 : i / split.inner % split.size]);
  });
}

}  // namespace

absl::Status RunCuda(const ToLevelsArgs& op, cuda::Context& gpu) {
  return LaunchWithScales(op.x, op.scale, op.attrs.axis, op.out,
                          Quantizer{op.attrs.highest, op.attrs.ties_to_even}, gpu);
}

absl::Status RunCuda(const FromLevelsArgs& op, cuda::Context& gpu) {
  return LaunchWithScales(op.x, op.scale, op.attrs.axis, op.out, Dequantizer{op.attrs.range}, gpu);
}

}  // namespace lode::kernels
