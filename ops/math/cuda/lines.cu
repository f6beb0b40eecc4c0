// Softmax and searches, which work on lines along one axis.
#include <cmath>

#include "ops/math/args.h"
#include "ops/math/cuda/team.h"
#include "ops/math/lines.h"
#include "ops/math/order.h"
#include "ops/math/softmax.h"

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

absl::Status RunCuda(const ArgExtremeArgs& op, cuda::Context& gpu) {
  const AxisSplit split = LinesOf(op.x, op.attrs.axis, op.attrs.flatten);
  const bool largest = op.attrs.kind == ArgExtremeKind::kArgMax;
  const bool narrow = op.out.dtype == DType::kInt32;
  const float* all = op.x.as<float>();
  void* out = op.out.data;
  const auto search = [=] __device__(int64_t line, const Team& team) {
    const float* x = all + LineStart(split, line);
    int64_t best = 0;
    float best_value = x[0];
    for (int64_t i = team.member; i < split.size; i += team.size) {
      const float value = x[i * split.inner];
      if (!Beats(value, best_value, largest)) continue;
      best = i;
      best_value = value;
    }
    best = team.Reduce(best, [=](int64_t a, int64_t b) {
      const int64_t early = Minimum(a, b);
      const int64_t late = Maximum(a, b);
      return Beats(x[late * split.inner], x[early * split.inner], largest) ? late : early;
    });
    if (team.member != 0) return;
    if (narrow) {
      static_cast<int32_t*>(out)[line] = static_cast<int32_t>(best);
    } else {
      static_cast<int64_t*>(out)[line] = best;
    }
  };
  return ForEachRow(gpu, op.out.numel(), split.size, split.inner, search);
}

}  // namespace lode::kernels
