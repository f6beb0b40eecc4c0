// group_norm, instance_norm and scale_channels.
#include "ops/elementwise/rewrites/activation.h"
#include "ops/vision/cuda/positions.h"
#include "ops/vision/kernels/norm.h"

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

// The sets of elements that are normalised together: each group of channels in each image. A block
// takes one set at a time.
struct NormSets {
  struct Moments {
    float mean;
    float variance;
  };

  static NormSets OfGroups(const Images& images, int64_t groups) {
    return {images,
            {1, images.channels / groups, images.height, images.width, images.channels_last},
            groups,
            images.batch * groups};
  }

  cuda::Grid GridOn(const cuda::Context& gpu) const {
    return {.blocks = gpu.BlocksFor(count, 1),
            .shared_bytes = cuda::kBlockThreads / cuda::kWarpSize * sizeof(float)};
  }

  __device__ int64_t size() const { return one.channels * one.pixels(); }

  // Calls visit(index, channel) for this thread's share of a set.
  template <class Visitor>
  __device__ void ForEach(int64_t set, const Visitor& visit) const {
    for (int64_t i = threadIdx.x; i < size(); i += blockDim.x) {
      Position p = Locate(one, i);
      p.image += set / groups;
      p.channel += set % groups * one.channels;
      visit(images.At(p), p.channel);
    }
  }

  template <class Term>
  __device__ float Sum(int64_t set, const Term& term) const {
    float sum = 0;
    ForEach(set, [&](int64_t i, int64_t) { sum += term(i); });
    return SumOverBlock(sum);
  }

  __device__ Moments Measure(int64_t set, const float* x) const {
    const auto elements = static_cast<float>(size());
    const float mean = Sum(set, [&](int64_t i) { return x[i]; }) / elements;
    return {mean, Sum(set, [&](int64_t i) { return (x[i] - mean) * (x[i] - mean); }) / elements};
  }

  Images images;
  Images one;
  int64_t groups;
  int64_t count;
};

__global__ void NormKernel(NormSets sets, Rescaling<float> rescaling, const float* x, float* y) {
  for (int64_t set = blockIdx.x; set < sets.count; set += gridDim.x) {
    const NormSets::Moments moments = sets.Measure(set, x);
    sets.ForEach(set, [&](int64_t i, int64_t c) {
      y[i] = (x[i] - moments.mean) * rescaling.Factor(c, moments.variance) + rescaling.Term(c);
    });
  }
}

template <class Args>
absl::Status LaunchGroupNorm(const Args& op, ImageLayout layout, int64_t groups,
                             cuda::Context& gpu) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const NormSets sets = NormSets::OfGroups(Images::Of(op.x.shape, layout), groups);
  return gpu.Launch(NormKernel, sets.GridOn(gpu), sets, Rescaling<float>::Of(op),
                    op.x.template as<float>(), op.y.template as<float>());
}

}  // namespace

absl::Status RunCuda(const GroupNormArgs& op, cuda::Context& gpu) {
  return LaunchGroupNorm(op, op.attrs.data_layout, op.attrs.groups, gpu);
}

absl::Status RunCuda(const InstanceNormArgs& op, cuda::Context& gpu) {
  return LaunchGroupNorm(op, ImageLayout::kNchw, op.x.shape[1], gpu);
}

absl::Status RunCuda(const ScaleChannelsArgs& op, cuda::Context& gpu) {
  const auto* x = op.x.as<float>();
  const auto* offset = op.offset.as<float>();
  const auto* scale = op.scale.as<float>();
  const auto* shift = op.shift.as<float>();
  auto* out = op.out.as<float>();
  const int64_t channels = op.x.shape.back();
  const simd::Activation activation = op.attrs.activation;
  return gpu.ForEach(op.x.numel(), [=] __device__(int64_t i) {
    const int64_t c = cuda::Divide(i, channels).remainder;
    out[i] = Activate(activation, Times(x[i] + offset[c], scale[c]) + shift[c]);
  });
}

}  // namespace lode::kernels
