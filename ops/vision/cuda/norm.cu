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

// The sets of elements that are normalised together: each group of channels, in each image or in
// the whole batch. A block takes one set at a time.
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
  static NormSets OfChannels(const Images& images) {
    return {images,
            {images.batch, 1, images.height, images.width, images.channels_last},
            images.channels,
            images.channels};
  }

  cuda::Grid GridOn(const cuda::Context& gpu) const {
    return {.blocks = gpu.BlocksFor(count, 1),
            .shared_bytes = cuda::kBlockThreads / cuda::kWarpSize * sizeof(float)};
  }

  __device__ int64_t size() const { return one.batch * one.channels * one.pixels(); }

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

__global__ void NormKernel(NormSets sets, Rescaling<float> rescaling,
                           RunningStatistics<float> running, const float* x, float* y) {
  for (int64_t set = blockIdx.x; set < sets.count; set += gridDim.x) {
    const NormSets::Moments moments = sets.Measure(set, x);
    sets.ForEach(set, [&](int64_t i, int64_t c) {
      y[i] = (x[i] - moments.mean) * rescaling.Factor(c, moments.variance) + rescaling.Term(c);
    });
    if (threadIdx.x == 0) running.Update(set, moments.mean, moments.variance);
  }
}

// Without `means` and `variances` it measures them.
__global__ void BatchNormBackwardKernel(NormSets sets, Rescaling<float> rescaling,
                                        const float* means, const float* variances, const float* x,
                                        const float* d_y, NormGradients<float*> wanted,
                                        float* d_x) {
  for (int64_t c = blockIdx.x; c < sets.count; c += gridDim.x) {
    const NormSets::Moments moments =
        means != nullptr ? NormSets::Moments{means[c], variances[c]} : sets.Measure(c, x);
    const float sum = sets.Sum(c, [&](int64_t i) { return d_y[i]; });
    const float products = sets.Sum(c, [&](int64_t i) { return d_y[i] * (x[i] - moments.mean); });
    const NormGradients<float> d = rescaling.GradientsOf(c, moments.variance, sum, products);
    if (threadIdx.x == 0) d.AddTo(wanted, c);
    if (d_x == nullptr) continue;
    const float factor = rescaling.Factor(c, moments.variance);
    const float share = means != nullptr ? 0 : 1 / static_cast<float>(sets.size());
    sets.ForEach(c, [&](int64_t i, int64_t) {
      d_x[i] = d_y[i] * factor + share * (d.mean + 2 * d.variance * (x[i] - moments.mean));
    });
  }
}

template <class Args>
absl::Status LaunchNorm(const Args& op, const NormSets& sets,
                        const RunningStatistics<float>& running, cuda::Context& gpu) {
  return gpu.Launch(NormKernel, sets.GridOn(gpu), sets, Rescaling<float>::Of(op), running,
                    op.x.template as<float>(), op.y.template as<float>());
}

template <class Args>
absl::Status LaunchGroupNorm(const Args& op, ImageLayout layout, int64_t groups,
                             cuda::Context& gpu) {
  if (op.x.numel() == 0) return absl::OkStatus();
  return LaunchNorm(op, NormSets::OfGroups(Images::Of(op.x.shape, layout), groups), {}, gpu);
}

absl::Status CopyIfWanted(const Operand& from, const Operand* to, cuda::Context& gpu) {
  return to != nullptr ? gpu.Copy(to->data, from.data, from.byte_size()) : absl::OkStatus();
}

}  // namespace

absl::Status RunCuda(const BatchNormArgs& op, cuda::Context& gpu) {
  const Images images = Images::Of(op.x.shape, op.attrs.data_layout);
  LODE_RETURN_IF_ERROR(CopyIfWanted(op.mean, op.mean_out, gpu));
  LODE_RETURN_IF_ERROR(CopyIfWanted(op.variance, op.variance_out, gpu));
  if (PassesThrough(op.attrs, images)) return CopyIfWanted(op.x, &op.y, gpu);
  if (!UsesStoredStatistics(op.attrs)) {
    return LaunchNorm(op, NormSets::OfChannels(images), RunningStatistics<float>::Of(op), gpu);
  }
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

absl::Status RunCuda(const BatchNormBackwardArgs& op, cuda::Context& gpu) {
  const Images images = Images::Of(op.x.shape, op.attrs.data_layout);
  for (Operand* d : {op.d_scale, op.d_bias, op.d_mean, op.d_variance}) {
    if (d != nullptr) LODE_RETURN_IF_ERROR(gpu.Zero(d->data, d->byte_size()));
  }
  if (PassesThrough(op.attrs, images)) return CopyIfWanted(op.d_y, op.d_x, gpu);
  const NormSets sets = NormSets::OfChannels(images);
  return gpu.Launch(BatchNormBackwardKernel, sets.GridOn(gpu), sets,
                    Rescaling<float>::WithoutBias(op),
                    UsesStoredStatistics(op.attrs) ? op.mean.as<float>() : nullptr,
                    op.variance.as<float>(), op.x.as<float>(), op.d_y.as<float>(),
                    WantedNormGradients<float>(op), ElementsOrNull<float>(op.d_x));
}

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
