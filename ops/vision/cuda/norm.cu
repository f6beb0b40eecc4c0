#include "ops/math/activation.h"
#include "ops/vision/cuda/positions.h"
#include "ops/vision/norm.h"

namespace lode::kernels {
namespace {

// All the threads of a block of kBlockThreads must call it, and all get the result.
__device__ float SumOverBlock(float value) {
  constexpr int kWarps = cuda::kBlockThreads / cuda::kWarpSize;
  auto* sums = cuda::SharedMemory<float>();
  value = cuda::WarpSum(value);
  __syncthreads();  // An earlier sum may still be read.
  if (threadIdx.x % cuda::kWarpSize == 0) sums[threadIdx.x / cuda::kWarpSize] = value;
  __syncthreads();
  value = 0;
  for (int warp = 0; warp < kWarps; ++warp) value += sums[warp];
  return value;
}

// A block takes one group of one image at a time.
__global__ void GroupNormKernel(Images images, int64_t groups, Rescaling<float> rescaling,
                                const float* x, float* y) {
  Images group = images;
  group.channels = images.channels / groups;
  const int64_t count = group.channels * group.pixels();
  for (int64_t item = blockIdx.x; item < images.batch * groups; item += gridDim.x) {
    const auto locate = [&](int64_t i) {
      const Position p = Locate(group, i);
      return Position{item / groups, item % groups * group.channels + p.channel, p.y, p.x};
    };
    float sum = 0;
    for (int64_t i = threadIdx.x; i < count; i += blockDim.x) sum += x[images.At(locate(i))];
    const float mean = SumOverBlock(sum) / static_cast<float>(count);
    float squares = 0;
    for (int64_t i = threadIdx.x; i < count; i += blockDim.x) {
      const float deviation = x[images.At(locate(i))] - mean;
      squares += deviation * deviation;
    }
    const float variance = SumOverBlock(squares) / static_cast<float>(count);
    for (int64_t i = threadIdx.x; i < count; i += blockDim.x) {
      const Position p = locate(i);
      const int64_t at = images.At(p);
      y[at] = (x[at] - mean) * rescaling.Factor(p.channel, variance) + rescaling.Term(p.channel);
    }
  }
}

template <class Args>
absl::Status LaunchGroupNorm(const Args& op, ImageLayout layout, int64_t groups,
                             cuda::Context& gpu) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const Images images = Images::Of(op.x.shape, layout);
  const cuda::Grid grid = {.blocks = gpu.BlocksFor(images.batch * groups, 1),
                           .shared_bytes = cuda::kBlockThreads / cuda::kWarpSize * sizeof(float)};
  return gpu.Launch(GroupNormKernel, grid, images, groups, Rescaling<float>::Of(op),
                    op.x.template as<float>(), op.y.template as<float>());
}

}  // namespace

absl::Status RunCuda(const BatchNormArgs& op, cuda::Context& gpu) {
  const Images images = Images::Of(op.x.shape, op.attrs.data_layout);
  const auto rescaling = Rescaling<float>::Of(op);
  const auto* x = op.x.as<float>();
  const auto* means = op.mean.as<float>();
  const auto* variances = op.variance.as<float>();
  auto* y = op.y.as<float>();
  return gpu.ForEach(op.x.numel(), [=] __device__(int64_t i) {
    const int64_t c = Locate(images, i).channel;
    y[i] = (x[i] - means[c]) * rescaling.Factor(c, variances[c]) + rescaling.Term(c);
  });
}

absl::Status RunCuda(const GroupNormArgs& op, cuda::Context& gpu) {
  return LaunchGroupNorm(op, op.attrs.data_layout, op.attrs.groups, gpu);
}

absl::Status RunCuda(const InstanceNormArgs& op, cuda::Context& gpu) {
  return LaunchGroupNorm(op, ImageLayout::kNchw, op.x.shape[1], gpu);
}

absl::Status RunCuda(const ScaleChannelsArgs& op, cuda::Context& gpu) {
  const auto* x = op.x.as<float>();
  const auto* scale = op.scale.as<float>();
  const auto* shift = op.shift.as<float>();
  auto* out = op.out.as<float>();
  const int64_t channels = op.x.shape.back();
  const simd::Activation activation = op.attrs.activation;
  return gpu.ForEach(op.x.numel(), [=] __device__(int64_t i) {
    const int64_t c = cuda::Divide(i, channels).remainder;
    out[i] = Activate(activation, x[i] * scale[c] + shift[c]);
  });
}

}  // namespace lode::kernels
