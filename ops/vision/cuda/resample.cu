// Pooling, resizing and shuffling.
#include <algorithm>
#include <cmath>

#include "ops/cuda/floats.h"
#include "ops/reduce/cuda/team.h"
#include "ops/vision/cuda/positions.h"
#include "ops/vision/kernels/channel_ops.h"
#include "ops/vision/kernels/pool.h"
#include "ops/vision/kernels/resize.h"

namespace lode::kernels {
namespace {

// Shares each window out among `parts` threads, and then combines what they found.
absl::Status PoolInParts(const Pooling& pooling, int64_t parts, const float* x, float* out,
                         Scratch& scratch, cuda::Context& gpu) {
  const int64_t count = pooling.out.shape().numel();
  const float nothing = pooling.maximum ? -INFINITY : 0;
  auto* partial = scratch.Take<float>(count * parts);
  LODE_RETURN_IF_ERROR(gpu.ForEach(count * parts, [=] __device__(int64_t i) {
    // Adjacent threads read adjacent channels if those are last, and otherwise adjacent pixels.
    const bool last = pooling.in.channels_last;
    const cuda::Division split = cuda::Divide(i, last ? count : parts);
    const int64_t output = last ? split.remainder : split.quotient;
    const int64_t part = last ? split.quotient : split.remainder;
    const Position p = Locate(pooling.out, output);
    const PoolAxis::Window rows = pooling.rows.At(p.y);
    const PoolAxis::Window columns = pooling.columns.At(p.x);
    const float* corner = x + pooling.in.At({p.image, p.channel, rows.begin, columns.begin});
    const int64_t width = columns.end - columns.begin;
    float result = nothing;
    for (int64_t k = part; k < (rows.end - rows.begin) * width; k += parts) {
      const auto [row, column] = cuda::Divide(k, width);
      result = pooling.Combine(result, corner[pooling.in.At({0, 0, row, column})]);
    }
    partial[output * parts + part] = result;
  }));
  return ForEachRow(gpu, count, parts, 1, [=] __device__(int64_t i, const Team& team) {
    float result = nothing;
    for (int64_t k = team.member; k < parts; k += team.size) {
      result = pooling.Combine(result, partial[i * parts + k]);
    }
    result = team.Reduce(result, [&](float a, float b) { return pooling.Combine(a, b); });
    if (team.member == 0) out[i] = pooling.Finish(result, Locate(pooling.out, i));
  });
}

// Finding a pixel's sources is most of the work, so a thread takes four of its channels.
absl::Status ResizeInFours(Resizing resizing, const float* x, float* out, cuda::Context& gpu) {
  resizing.in.channels /= 4;
  resizing.out.channels /= 4;
  const auto* from = reinterpret_cast<const cuda::Floats<4>*>(x);
  auto* to = reinterpret_cast<cuda::Floats<4>*>(out);
  return gpu.ForEach(resizing.out.shape().numel(), [=] __device__(int64_t i) {
    to[i] = resizing.NearestOrLinear(from, Locate(resizing.out, i));
  });
}

}  // namespace

absl::Status RunCuda(const Pool2dArgs& op, cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Of(op));
  const auto* x = op.x.as<float>();
  auto* out = op.out.as<float>();
  const int64_t count = op.out.numel();
  if (count == 0) return absl::OkStatus();
  // Large windows, as of global pooling, leave too few outputs to fill a GPU. A thread's share of
  // one is also kept short, since a long sum of floats loses precision.
  constexpr int64_t kLargeWindow = 64;
  constexpr int64_t kEnoughThreads = 32 << 10;
  constexpr int64_t kLeastShare = 8;
  constexpr int64_t kMostShare = 256;
  const int64_t window = pooling.in.pixels() / pooling.out.pixels();
  const int64_t parts =
      std::max(std::min(window / kLeastShare, kEnoughThreads / count), window / kMostShare);
  if (window >= kLargeWindow && parts > 1) {
    return PoolInParts(pooling, parts, x, out, op.scratch, gpu);
  }
  return gpu.ForEach(count, [=] __device__(int64_t i) {
    const Position p = Locate(pooling.out, i);
    out[i] = pooling.Finish(pooling.Reduce(x, p), p);
  });
}

absl::Status RunCuda(const ResizeArgs& op, cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const Resizing resizing, Resizing::Of(op));
  const auto* x = op.x.as<float>();
  auto* out = op.out.as<float>();
  if (!resizing.cubic && resizing.in.channels_last && resizing.in.channels % 4 == 0 &&
      cuda::Aligned16(x, out)) {
    return ResizeInFours(resizing, x, out, gpu);
  }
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
