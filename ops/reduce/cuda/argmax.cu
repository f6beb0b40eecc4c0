
#include "ops/reduce/args.h"
#include "ops/reduce/cuda/team.h"
#include "ops/reduce/kernels/argmax.h"
#include "ops/reduce/kernels/lines.h"

namespace lode::kernels {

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
