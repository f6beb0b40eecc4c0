#include <cmath>

#include "ops/reduce/cuda/team.h"
#include "ops/reduce/kernels/lines.h"
#include "ops/reduce/kernels/softmax.h"

namespace lode::kernels {

absl::Status RunCuda(const NormalizeArgs& op, cuda::Context& gpu) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const AxisSplit split = LinesOf(op.x, op.attrs.axis);
  const bool logarithm = op.attrs.kind == NormalizeKind::kLogSoftmax;
  const float* x = op.x.as<float>();
  float* out = op.out.as<float>();
  const auto normalize = [=] __device__(int64_t line, const Team& team) {
    const int64_t start = LineStart(split, line);
    const int64_t first = start + team.member * split.inner;
    const int64_t end = start + split.size * split.inner;
    const int64_t step = team.size * split.inner;
    float most = -INFINITY;
    for (int64_t i = first; i < end; i += step) most = Maximum(most, x[i]);
    most = team.Max(most);
    float sum = 0;
    for (int64_t i = first; i < end; i += step) sum += std::exp(x[i] - most);
    sum = team.Sum(sum);
    const float normalizer = logarithm ? std::log(sum) : 1 / sum;
    for (int64_t i = first; i < end; i += step) {
      out[i] = logarithm ? x[i] - most - normalizer : std::exp(x[i] - most) * normalizer;
    }
  };
  return ForEachRow(gpu, split.outer * split.inner, split.size, split.inner, normalize);
}

absl::Status RunCuda(const NormalizeBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr || op.out.numel() == 0) return absl::OkStatus();
  const SoftmaxChain<float> chain(op);
  const AxisSplit& split = chain.split;
  return ForEachRow(gpu, split.outer * split.inner, split.size, split.inner, chain);
}

}  // namespace lode::kernels
