#include <algorithm>

#include "framework/base/parallel.h"
#include "ops/detection/args.h"
#include "ops/detection/kernels/taps.h"
#include "ops/simd/matmul/gemm.h"
#include "ops/vision/kernels/window.h"

namespace lode::kernels {
namespace {

// Output pixels are worked out this many at a time, which keeps their samples in the cache.
constexpr int64_t kDeformedBlock = 64;

absl::StatusOr<Slides> SlidesOf(const DeformableConvArgs& op) {
  return ReadSlides(op.filter.shape[2], op.filter.shape[3], op.attrs.strides, op.attrs.dilations,
                    op.attrs.paddings, PaddingAlgorithm::kExplicit);
}

// Writes a [channels * window, count] matrix of the samples for some output pixels of one image.
template <class T>
void SampleDeformed(const DeformableConvArgs& op, const Slides& slides, int64_t image,
                    int64_t first, int64_t count, T* samples) {
  const auto& [down, across] = slides;
  const int64_t groups = op.attrs.deformable_groups;
  const int64_t channels = op.input.shape[1] / groups;
  const int64_t window = down.size * across.size;
  const int64_t pixels = op.output.shape.Product(2, 4);
  const int64_t plane_size = op.input.shape.Product(2, 4);
  for (int64_t field = 0; field < groups * window; ++field) {
    const int64_t group = field / window;
    const int64_t tap = field % window;
    const int64_t start = (image * groups * window + field) * pixels;
    const T* planes = op.input.as<T>() + (image * groups + group) * channels * plane_size;
    for (int64_t pixel = first; pixel < first + count; ++pixel) {
      const T* offset = op.offset.as<T>() + 2 * start + pixel;
      const int64_t y = pixel / op.output.shape[3] * down.stride - down.before +
                        tap / across.size * down.dilation;
      const int64_t x = pixel % op.output.shape[3] * across.stride - across.before +
                        tap % across.size * across.dilation;
      const BilinearTaps<T> taps(x + offset[pixels], y + offset[0], op.input.shape[2],
                                 op.input.shape[3]);
      const T weight = op.mask != nullptr ? op.mask->as<T>()[start + pixel] : 1;
      T* column = samples + (group * channels * window + tap) * count + (pixel - first);
      for (int64_t channel = 0; channel < channels; ++channel) {
        column[channel * window * count] = weight * taps.Sample(planes + channel * plane_size);
      }
    }
  }
}

// multiply(sizes, filter, samples, out, out's row stride) works out one group's block.
template <class T, class Multiply>
absl::Status ConvolveDeformed(const DeformableConvArgs& op, Multiply multiply) {
  if (op.output.numel() == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const Slides slides, SlidesOf(op));
  const int64_t groups = op.attrs.groups;
  const int64_t outputs = op.filter.rows() / groups;
  const int64_t depth = op.filter.row_size();
  const int64_t pixels = op.output.shape.Product(2, 4);
  const int64_t blocks = (pixels - 1) / kDeformedBlock + 1;
  const int tasks = TasksFor(MultiplySizes(op.output.numel(), depth));
  const int64_t room = groups * depth * kDeformedBlock;
  T* all_samples = op.scratch.Take<T>(tasks * room);
  ParallelFor(tasks, [&](int64_t task) {
    T* samples = all_samples + task * room;
    for (int64_t block = task; block < op.input.rows() * blocks; block += tasks) {
      const int64_t image = block / blocks;
      const int64_t first = block % blocks * kDeformedBlock;
      const int64_t count = std::min(kDeformedBlock, pixels - first);
      SampleDeformed(op, slides, image, first, count, samples);
      for (int64_t group = 0; group < groups; ++group) {
        multiply(simd::GemmShape{outputs, depth, count},
                 op.filter.as<T>() + group * outputs * depth, samples + group * depth * count,
                 op.output.as<T>() + (image * groups + group) * outputs * pixels + first, pixels);
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(const DeformableConvArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("Input", op.input, 4));
  LODE_RETURN_IF_ERROR(CheckRank("Filter", op.filter, 4));
  const int64_t channels = op.input.shape[1];
  const auto divides = [](int64_t by, int64_t size) {
    return by > 0 && (!Known(size) || size % by == 0);
  };
  LODE_REQUIRE(divides(op.attrs.groups, op.filter.rows()) &&
                   Compatible(MultiplySizes(op.filter.shape[1], op.attrs.groups), channels),
               "a filter of shape ", op.filter.shape, " in ", op.attrs.groups,
               " groups does not fit ", channels, " channels");
  LODE_REQUIRE(divides(op.attrs.deformable_groups, channels), "deformable_groups is ",
               op.attrs.deformable_groups, ", but must divide the ", channels, " channels");
  LODE_ASSIGN_OR_RETURN(const Slides slides, SlidesOf(op));
  const auto& [down, across] = slides;
  LODE_ASSIGN_OR_RETURN(const int64_t height, CountWindows(down, op.input.shape[2]));
  LODE_ASSIGN_OR_RETURN(const int64_t width, CountWindows(across, op.input.shape[3]));
  op.output.shape = {op.input.rows(), op.filter.rows(), height, width};
  const int64_t fields = MultiplySizes(op.attrs.deformable_groups, op.filter.shape.Product(2, 4));
  if (op.mask != nullptr) {
    LODE_RETURN_IF_ERROR(CheckShape("Mask", *op.mask, op.output.shape.With(1, fields)));
  }
  return CheckShape("Offset", op.offset, op.output.shape.With(1, MultiplySizes(fields, 2)));
}

absl::Status RunCpu(const DeformableConvArgs& op) {
  return VisitFloat(op.input.dtype, [&]<class T>(T) {
    return ConvolveDeformed<T>(
        op, [](simd::GemmShape sizes, const T* a, const T* b, T* out, int64_t stride) {
          for (int64_t row = 0; row < sizes.m; ++row, out += stride) {
            std::fill_n(out, sizes.n, 0);
            for (int64_t k = 0; k < sizes.k; ++k) {
              for (int64_t i = 0; i < sizes.n; ++i)
                out[i] += a[row * sizes.k + k] * b[k * sizes.n + i];
            }
          }
        });
  });
}

absl::Status RunTuned(const DeformableConvArgs& op) {
  return ConvolveDeformed<float>(
      op, [](simd::GemmShape sizes, const float* a, const float* b, float* out, int64_t stride) {
        simd::GemmUnpacked(sizes, {a, sizes.k}, {b, sizes.n}, out, stride);
      });
}

}  // namespace lode::kernels
