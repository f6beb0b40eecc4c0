// The gradients of group_norm and instance_norm. A plane is one channel of one image. The sums are
// taken over planes, so that even a few large groups fill the GPU.
#include "ops/elementwise/cuda/optional.h"
#include "ops/reduce/cuda/partial_sums.h"
#include "ops/vision/kernels/norm.h"

namespace lode::kernels {
namespace {

struct GroupedPlanes {
  int64_t count() const { return images.batch * images.channels; }
  Summation OverPixels() const { return {count(), images.pixels(), !images.channels_last}; }
  __device__ float group_elements() const { return static_cast<float>(size * images.pixels()); }

  // Calls visit(index) for the pixels first, first + step and so on of a plane.
  template <class Visitor>
  __device__ void ForEach(int64_t plane, int64_t first, int64_t step, const Visitor& visit) const {
    const auto [image, channel] = cuda::Divide(plane, images.channels);
    const int64_t start = images.At({image, channel, 0, 0});
    for (int64_t i = first; i < images.pixels(); i += step)
      visit(start + i * images.pixel_stride());
  }

  __device__ int64_t Holding(int64_t index) const {
    if (!images.channels_last) return cuda::Divide(index, images.pixels()).quotient;
    const auto [pixel, channel] = cuda::Divide(index, images.channels);
    return cuda::Divide(pixel, images.pixels()).quotient * images.channels + channel;
  }

  Images images;
  int64_t size;  // The planes of a group, which are adjacent.
};

// What is summed over a plane, with x measured from the mean of its group.
enum PlaneSum { kSquaresOfX, kGradients, kGradientsTimesX, kPlaneSums };

// Within a plane, d_x = of_gradient * d_y + of_x * (x - mean) + term.
struct alignas(16) PlaneGradient {
  float mean;
  float of_gradient;
  float of_x;
  float term;
};

absl::Status MeasureGroupMeans(const GroupedPlanes& planes, const float* x, float* means,
                               Scratch& scratch, cuda::Context& gpu) {
  auto* sums = scratch.Take<float>(planes.count());
  const auto add = [=] __device__(int64_t plane, int64_t first, int64_t step, float* sum) {
    planes.ForEach(plane, first, step, [&](int64_t i) { *sum += x[i]; });
  };
  LODE_RETURN_IF_ERROR(SumInParts(planes.OverPixels(), add, sums, scratch, gpu));
  return gpu.ForEach(planes.count() / planes.size, [=] __device__(int64_t group) {
    float sum = 0;
    for (int64_t k = 0; k < planes.size; ++k) sum += sums[group * planes.size + k];
    means[group] = sum / planes.group_elements();
  });
}

absl::Status DifferentiatePlanes(const GroupedPlanes& planes, const Rescaling<float>& rescaling,
                                 const float* x, const float* d_y, float* d_x, float* d_scale,
                                 float* d_bias, Scratch& scratch, cuda::Context& gpu) {
  const Images& images = planes.images;
  const int64_t groups = planes.count() / planes.size;
  auto* means = scratch.Take<float>(groups);
  LODE_RETURN_IF_ERROR(MeasureGroupMeans(planes, x, means, scratch, gpu));

  auto* sums = scratch.Take<float>(planes.count() * kPlaneSums);
  const auto add = [=] __device__(int64_t plane, int64_t first, int64_t step, float* sum) {
    const float mean = means[cuda::Divide(plane, planes.size).quotient];
    planes.ForEach(plane, first, step, [&](int64_t i) {
      const float centred = x[i] - mean;
      sum[kSquaresOfX] += centred * centred;
      sum[kGradients] += d_y[i];
      sum[kGradientsTimesX] += d_y[i] * centred;
    });
  };
  LODE_RETURN_IF_ERROR(SumInParts<kPlaneSums>(planes.OverPixels(), add, sums, scratch, gpu));

  auto* maps = scratch.Take<PlaneGradient>(planes.count());
  auto* d_scales = scratch.Take<float>(planes.count());
  auto* d_biases = scratch.Take<float>(planes.count());
  LODE_RETURN_IF_ERROR(gpu.ForEach(groups, [=] __device__(int64_t group) {
    const int64_t first = group * planes.size;
    const int64_t channel = cuda::Divide(first, planes.images.channels).remainder;
    float variance = 0;
    for (int64_t k = 0; k < planes.size; ++k)
      variance += sums[(first + k) * kPlaneSums + kSquaresOfX];
    variance /= planes.group_elements();
    float d_mean = 0;
    float d_variance = 0;
    for (int64_t k = 0; k < planes.size; ++k) {
      const float* own = sums + (first + k) * kPlaneSums;
      const NormGradients<float> d =
          rescaling.GradientsOf(channel + k, variance, own[kGradients], own[kGradientsTimesX]);
      d_scales[first + k] = d.scale;
      d_biases[first + k] = d.bias;
      d_mean += d.mean;
      d_variance += d.variance;
    }
    for (int64_t k = 0; k < planes.size; ++k) {
      maps[first + k] = {means[group], rescaling.Factor(channel + k, variance),
                         2 * d_variance / planes.group_elements(),
                         d_mean / planes.group_elements()};
    }
  }));
  const std::pair<const float*, float*> to_sum[] = {{d_scales, d_scale}, {d_biases, d_bias}};
  for (const auto& [of_planes, of_channels] : to_sum) {
    if (of_channels == nullptr) continue;
    LODE_RETURN_IF_ERROR(
        SumColumnsOnGpu(of_planes, images.batch, images.channels, of_channels, scratch, gpu));
  }
  if (d_x == nullptr) return absl::OkStatus();
  return gpu.ForEach(planes.count() * images.pixels(), [=] __device__(int64_t i) {
    const PlaneGradient map = maps[planes.Holding(i)];
    d_x[i] = map.of_gradient * d_y[i] + map.of_x * (x[i] - map.mean) + map.term;
  });
}

template <class Args>
absl::Status DifferentiateGroupsOnGpu(const Args& op, ImageLayout layout, int64_t groups,
                                      cuda::Context& gpu) {
  if (op.x.numel() == 0) return ZeroIfWanted({op.d_scale, op.d_bias}, gpu);
  const Images images = Images::Of(op.x.shape, layout);
  return DifferentiatePlanes({images, images.channels / groups}, Rescaling<float>::WithoutBias(op),
                             op.x.template as<float>(), op.d_y.template as<float>(),
                             ElementsOrNull<float>(op.d_x), ElementsOrNull<float>(op.d_scale),
                             ElementsOrNull<float>(op.d_bias), op.scratch, gpu);
}

}  // namespace

absl::Status RunCuda(const GroupNormBackwardArgs& op, cuda::Context& gpu) {
  return DifferentiateGroupsOnGpu(op, op.attrs.data_layout, op.attrs.groups, gpu);
}

absl::Status RunCuda(const InstanceNormBackwardArgs& op, cuda::Context& gpu) {
  return DifferentiateGroupsOnGpu(op, ImageLayout::kNchw, op.x.shape[1], gpu);
}

}  // namespace lode::kernels
