// Pooling, resizing and shuffling.
#include "ops/vision/cuda/positions.h"
#include "ops/vision/kernels/channel_ops.h"
#include "ops/vision/kernels/pool.h"
#include "ops/vision/kernels/resize.h"

namespace lode::kernels {

absl::Status RunCuda(const Pool2dArgs& op, cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Of(op));
  const auto* x = op.x.as<float>();
  auto* out = op.out.as<float>();
  const int64_t count = op.out.numel();
  constexpr int64_t kLargeWindow = 256;
  if (pooling.in.pixels() < kLargeWindow * pooling.out.pixels()) {
    return gpu.ForEach(count, [=] __device__(int64_t i) {
      const Position p = Locate(pooling.out, i);
      out[i] = pooling.Finish(pooling.Reduce(x, p), p);
    });
  }
  // Too few outputs to fill a GPU, so the rows of each window are shared out first.
  const int64_t parts = std::min<int64_t>(pooling.in.height / pooling.out.height + 1, 256);
  auto* partial = op.scratch.Take<float>(count * parts);
  LODE_RETURN_IF_ERROR(gpu.ForEach(count * parts, [=] __device__(int64_t i) {
    const cuda::Division part = cuda::Divide(i, count);
    partial[i] = pooling.Reduce(x, Locate(pooling.out, part.remainder), part.quotient, parts);
  }));
  return gpu.ForEach(count, [=] __device__(int64_t i) {
    float result = partial[i];
    for (int64_t k = 1; k < parts; ++k) result = pooling.Combine(result, partial[k * count + i]);
    out[i] = pooling.Finish(result, Locate(pooling.out, i));
  });
}

absl::Status RunCuda(const ResizeArgs& op, cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const Resizing resizing, Resizing::Of(op));
  const auto* x = op.x.as<float>();
  auto* out = op.out.as<float>();
  return gpu.ForEach(op.out.numel(), [=] __device__(int64_t i) {
    out[i] = resizing.At(x, Locate(resizing.out, i));
  });
}

absl::Status RunCuda(const ShuffleGroupsArgs& op, cuda::Context& gpu) {
  const GroupShuffle shuffle(op);
  const auto* x = op.x.as<float>();
  auto* out = op.out.as<float>();
  return gpu.ForEach(op.out.numel(), [=] __device__(int64_t i) {
    out[i] = x[shuffle.Source(Locate(shuffle.out, i))];
  });
}

}  // namespace lode::kernels
