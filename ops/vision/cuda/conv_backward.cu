// The gradients of convolutions, on channels-last images. A window joins some pixels of a fine
// image to one of a coarse image. The input is the fine one unless the convolution is transposed,
// and either way the filter is [coarse channels, fine channels of a group, taps].
//
// Wide groups unfold the fine image's windows into a matrix of patches, for cuBLAS. Narrow ones, as
// in a depthwise convolution, would give it products too small to fill a tile, and go directly.
#include "ops/cuda/floats.h"
#include "ops/elementwise/cuda/optional.h"
#include "ops/reduce/cuda/partial_sums.h"
#include "ops/vision/cuda/reordering.h"
#include "ops/vision/kernels/conv.h"

namespace lode::kernels {
namespace {

struct WindowAxis {
  __device__ int64_t FineAt(int64_t position, int64_t tap) const {
    return position * slide.stride + tap * slide.dilation - slide.before;
  }

  // Calls visit(tap, coarse position) for each window that has a tap on a fine position.
  template <class Visitor>
  __device__ void ForEachWindowOver(int64_t position, const Visitor& visit) const {
    const cuda::Division last = cuda::Divide(position + slide.before, slide.stride);
    const int64_t reach = (slide.size - 1) * slide.dilation;
    for (int64_t window = last.quotient, offset = last.remainder; window >= 0 && offset <= reach;
         --window, offset += slide.stride) {
      const cuda::Division tap =
          slide.dilation == 1 ? cuda::Division{offset, 0} : cuda::Divide(offset, slide.dilation);
      if (window < coarse && tap.remainder == 0) visit(tap.quotient, window);
    }
  }

  Slide slide;  // With its padding settled.
  int64_t coarse;
  int64_t fine;
};

// Pixels are numbered through the whole batch.
struct ConvWindows {
  __host__ __device__ int64_t taps() const { return y.slide.size * x.slide.size; }
  __host__ __device__ int64_t fine_channels() const { return groups * fine_group; }
  __host__ __device__ int64_t coarse_channels() const { return groups * coarse_group; }
  int64_t fine_pixels() const { return images * y.fine * x.fine; }
  int64_t coarse_pixels() const { return images * y.coarse * x.coarse; }
  // A coarse pixel's patches are [groups, taps, fine channels of a group].
  __host__ __device__ int64_t patch_size() const { return taps() * fine_group; }

  // Whether the fine image is its own patches.
  bool pointwise() const {
    const auto same = [](const WindowAxis& a) {
      return a.slide.size == 1 && a.slide.stride == 1 && a.slide.before == 0 && a.coarse == a.fine;
    };
    return same(y) && same(x);
  }

  // Calls visit(tap, fine pixel) for the window of a coarse pixel, with -1 in the padding.
  template <class Visitor>
  __device__ void ForEachTap(int64_t pixel, const Visitor& visit) const {
    const cuda::Division column = cuda::Divide(pixel, x.coarse);
    const cuda::Division row = cuda::Divide(column.quotient, y.coarse);
    for (int64_t i = 0; i < y.slide.size; ++i) {
      const int64_t down = y.FineAt(row.remainder, i);
      const int64_t line = (row.quotient * y.fine + down) * x.fine;
      for (int64_t j = 0; j < x.slide.size; ++j) {
        const int64_t across = x.FineAt(column.remainder, j);
        const bool inside = down >= 0 && down < y.fine && across >= 0 && across < x.fine;
        visit(i * x.slide.size + j, inside ? line + across : -1);
      }
    }
  }

  // Calls visit(tap, coarse pixel) for each window that has a tap on a fine pixel.
  template <class Visitor>
  __device__ void ForEachWindowOver(int64_t pixel, const Visitor& visit) const {
    const cuda::Division column = cuda::Divide(pixel, x.fine);
    const cuda::Division row = cuda::Divide(column.quotient, y.fine);
    y.ForEachWindowOver(row.remainder, [&](int64_t i, int64_t down) {
      const int64_t line = (row.quotient * y.coarse + down) * x.coarse;
      x.ForEachWindowOver(column.remainder, [&](int64_t j, int64_t across) {
        visit(i * x.slide.size + j, line + across);
      });
    });
  }

  int64_t images;
  int64_t groups;
  int64_t fine_group;  // These two count the channels of one group.
  int64_t coarse_group;
  WindowAxis y;
  WindowAxis x;
};

// The filter and its gradient are in the order that the method takes. Of the three results, those
// that are not wanted are null.
struct ConvGradients {
  ConvWindows windows;
  const float* fine;
  const float* coarse;
  const float* filter;
  float* d_filter;
  float* d_fine;    // From `coarse`, which is then a gradient.
  float* d_coarse;  // From `fine`, likewise.
};

template <int kLanes>
absl::Status UnfoldPatches(const ConvWindows& w, const float* fine, float* patches,
                           cuda::Context& gpu) {
  using Pack = cuda::Floats<kLanes>;
  const int64_t packs = w.fine_group / kLanes;
  return gpu.ForEach(w.coarse_pixels() * w.groups * packs, [=] __device__(int64_t i) {
    const cuda::Division patch = cuda::Divide(i, packs);
    const cuda::Division pixel = cuda::Divide(patch.quotient, w.groups);
    const float* from = fine + pixel.remainder * w.fine_group + patch.remainder * kLanes;
    float* to = patches + patch.quotient * w.patch_size() + patch.remainder * kLanes;
    w.ForEachTap(pixel.quotient, [&](int64_t tap, int64_t source) {
      const Pack values = source >= 0 ? Pack::Load(from + source * w.fine_channels()) : Pack{};
      values.Store(to + tap * w.fine_group);
    });
  });
}

template <int kLanes>
absl::Status FoldPatches(const ConvWindows& w, const float* patches, float* fine,
                         cuda::Context& gpu) {
  using Pack = cuda::Floats<kLanes>;
  const int64_t packs = w.fine_group / kLanes;
  return gpu.ForEach(w.fine_pixels() * w.groups * packs, [=] __device__(int64_t i) {
    const cuda::Division group = cuda::Divide(i, packs);
    const cuda::Division pixel = cuda::Divide(group.quotient, w.groups);
    const float* from = patches + pixel.remainder * w.patch_size() + group.remainder * kLanes;
    Pack sum = {};
    w.ForEachWindowOver(pixel.quotient, [&](int64_t tap, int64_t window) {
      sum += Pack::Load(from + window * w.groups * w.patch_size() + tap * w.fine_group);
    });
    sum.Store(fine + i * kLanes);
  });
}

// With the filter as [coarse channels, taps, fine channels of a group]. `room` is for the patches,
// and null if the convolution is pointwise.
absl::Status MultiplyPatches(const ConvGradients& g, float* room, bool add_to_filter,
                             cuda::Context& gpu) {
  const ConvWindows& w = g.windows;
  const int64_t pixels = w.coarse_pixels();
  const int64_t size = w.patch_size();
  const int64_t stride = w.groups * size;
  const bool in_fours = w.fine_group % 4 == 0 && cuda::Aligned16(g.fine, g.d_fine);
  if (room != nullptr && (g.d_filter != nullptr || g.d_coarse != nullptr)) {
    LODE_RETURN_IF_ERROR((in_fours ? UnfoldPatches<4> : UnfoldPatches<1>)(w, g.fine, room, gpu));
  }
  const cuda::Matrix<const float> patches = {room != nullptr ? room : g.fine, stride, size};
  if (g.d_filter != nullptr) {
    LODE_RETURN_IF_ERROR(
        gpu.Multiply({.rows = w.coarse_group,
                      .columns = size,
                      .depth = pixels,
                      .a = {g.coarse, w.coarse_channels(), w.coarse_group, /*transposed=*/true},
                      .b = patches,
                      .out = {g.d_filter, size, w.coarse_group * size},
                      .batch = w.groups,
                      .accumulate = add_to_filter}));
  }
  if (g.d_coarse != nullptr) {
    return gpu.Multiply({.rows = pixels,
                         .columns = w.coarse_group,
                         .depth = size,
                         .a = patches,
                         .b = {g.filter, size, w.coarse_group * size, /*transposed=*/true},
                         .out = {g.d_coarse, w.coarse_channels(), w.coarse_group},
                         .batch = w.groups});
  }
  if (g.d_fine == nullptr) return absl::OkStatus();
  LODE_RETURN_IF_ERROR(gpu.Multiply({.rows = pixels,
                                     .columns = size,
                                     .depth = w.coarse_group,
                                     .a = {g.coarse, w.coarse_channels(), w.coarse_group},
                                     .b = {g.filter, size, w.coarse_group * size},
                                     .out = {room != nullptr ? room : g.d_fine, stride, size},
                                     .batch = w.groups}));
  if (room == nullptr) return absl::OkStatus();
  return (in_fours ? FoldPatches<4> : FoldPatches<1>)(w, room, g.d_fine, gpu);
}

// Patches are many times the size of their image, so a large batch goes a few images at a time.
absl::Status DifferentiateByPatches(const ConvGradients& all, Scratch& scratch,
                                    cuda::Context& gpu) {
  constexpr int64_t kMostPatchFloats = 8 << 20;
  if (all.windows.pointwise()) return MultiplyPatches(all, nullptr, /*add_to_filter=*/false, gpu);
  ConvWindows one = all.windows;
  one.images = 1;
  const int64_t image_patches = MultiplySizes(one.coarse_pixels(), one.groups * one.patch_size());
  const int64_t most = std::clamp<int64_t>(kMostPatchFloats / image_patches, 1, all.windows.images);
  auto* room = scratch.Take<float>(most * image_patches);
  for (int64_t first = 0; first < all.windows.images; first += most) {
    const int64_t fine = first * one.fine_pixels() * one.fine_channels();
    const int64_t coarse = first * one.coarse_pixels() * one.coarse_channels();
    ConvGradients some = all;
    some.windows.images = std::min(most, all.windows.images - first);
    some.fine += fine;
    some.coarse += coarse;
    if (some.d_fine != nullptr) some.d_fine += fine;
    if (some.d_coarse != nullptr) some.d_coarse += coarse;
    LODE_RETURN_IF_ERROR(MultiplyPatches(some, room, /*add_to_filter=*/first > 0, gpu));
  }
  return absl::OkStatus();
}

// The direct kernels take the filter as [taps, fine channels of a group, coarse channels]. They
// have more than one lane only if each group has one channel of each image.

template <int kLanes>
__device__ void AddProducts(const float* a, const float* b, cuda::Floats<kLanes>& sum) {
  const auto left = cuda::Floats<kLanes>::Load(a);
  const auto right = cuda::Floats<kLanes>::Load(b);
  LODE_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) sum[lane] += left[lane] * right[lane];
}

// A term of each sum is a row of the coarse images.
template <int kLanes>
absl::Status SumFilterDirectly(const ConvGradients& g, Scratch& scratch, cuda::Context& gpu) {
  const ConvWindows w = g.windows;
  const int64_t rows = w.images * w.y.coarse;
  const auto add = [=] __device__(int64_t index, int64_t first, int64_t step, float* sums) {
    const auto [plane, channel] = cuda::Divide(index * kLanes, w.coarse_channels());
    const auto [tap, member] = cuda::Divide(plane, w.fine_group);
    const auto [i, j] = cuda::Divide(tap, w.x.slide.size);
    const int64_t source = cuda::Divide(channel, w.coarse_group).quotient * w.fine_group + member;
    // The columns whose tap is not in the padding.
    const int64_t offset = w.x.FineAt(0, j);
    const int64_t begin = offset < 0 ? cuda::DivideUp(-offset, w.x.slide.stride) : 0;
    const int64_t end =
        std::min(cuda::DivideUp(w.x.fine - offset, w.x.slide.stride), int64_t{w.x.coarse});
    for (int64_t row = first; row < rows; row += step) {
      const auto [image, position] = cuda::Divide(row, w.y.coarse);
      const int64_t down = w.y.FineAt(position, i);
      if (down < 0 || down >= w.y.fine) continue;
      int64_t fine =
          ((image * w.y.fine + down) * w.x.fine + w.x.FineAt(begin, j)) * w.fine_channels();
      int64_t coarse = (row * w.x.coarse + begin) * w.coarse_channels();
      cuda::Floats<kLanes> sum = {};
      for (int64_t column = begin; column < end; ++column) {
        AddProducts(g.fine + fine + source, g.coarse + coarse + channel, sum);
        fine += w.x.slide.stride * w.fine_channels();
        coarse += w.coarse_channels();
      }
      LODE_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) sums[lane] += sum[lane];
    }
  };
  const int64_t count = w.patch_size() * w.coarse_channels() / kLanes;
  return SumInParts<kLanes>({count, rows}, add, g.d_filter, scratch, gpu);
}

template <int kLanes>
absl::Status SpreadToFineDirectly(const ConvGradients& g, cuda::Context& gpu) {
  const ConvWindows w = g.windows;
  return gpu.ForEach(w.fine_pixels() * w.fine_channels() / kLanes, [=] __device__(int64_t i) {
    const cuda::Division pixel = cuda::Divide(i * kLanes, w.fine_channels());
    const cuda::Division group = cuda::Divide(pixel.remainder, w.fine_group);
    const int64_t first = group.quotient * w.coarse_group;
    const float* weights = g.filter + group.remainder * w.coarse_channels() + first;
    const int64_t members = kLanes > 1 ? 1 : w.coarse_group;
    cuda::Floats<kLanes> sum = {};
    w.ForEachWindowOver(pixel.quotient, [&](int64_t tap, int64_t window) {
      for (int64_t k = 0; k < members; ++k) {
        AddProducts(g.coarse + window * w.coarse_channels() + first + k,
                    weights + tap * w.fine_group * w.coarse_channels() + k, sum);
      }
    });
    sum.Store(g.d_fine + i * kLanes);
  });
}

template <int kLanes>
absl::Status GatherToCoarseDirectly(const ConvGradients& g, cuda::Context& gpu) {
  const ConvWindows w = g.windows;
  return gpu.ForEach(w.coarse_pixels() * w.coarse_channels() / kLanes, [=] __device__(int64_t i) {
    const cuda::Division pixel = cuda::Divide(i * kLanes, w.coarse_channels());
    const int64_t first = cuda::Divide(pixel.remainder, w.coarse_group).quotient * w.fine_group;
    const int64_t members = kLanes > 1 ? 1 : w.fine_group;
    cuda::Floats<kLanes> sum = {};
    w.ForEachTap(pixel.quotient, [&](int64_t tap, int64_t source) {
      for (int64_t k = 0; source >= 0 && k < members; ++k) {
        AddProducts(g.fine + source * w.fine_channels() + first + k,
                    g.filter + (tap * w.fine_group + k) * w.coarse_channels() + pixel.remainder,
                    sum);
      }
    });
    sum.Store(g.d_coarse + i * kLanes);
  });
}

template <int kLanes>
absl::Status DifferentiateInLanes(const ConvGradients& g, Scratch& scratch, cuda::Context& gpu) {
  if (g.d_filter != nullptr) LODE_RETURN_IF_ERROR(SumFilterDirectly<kLanes>(g, scratch, gpu));
  if (g.d_fine != nullptr) return SpreadToFineDirectly<kLanes>(g, gpu);
  return g.d_coarse != nullptr ? GatherToCoarseDirectly<kLanes>(g, gpu) : absl::OkStatus();
}

absl::Status DifferentiateDirectly(const ConvGradients& g, Scratch& scratch, cuda::Context& gpu) {
  const ConvWindows& w = g.windows;
  const bool in_fours = w.fine_group == 1 && w.coarse_group == 1 && w.groups % 4 == 0 &&
                        cuda::Aligned16(g.fine, g.coarse, g.filter, g.d_fine, g.d_coarse);
  return (in_fours ? DifferentiateInLanes<4> : DifferentiateInLanes<1>)(g, scratch, gpu);
}

}  // namespace

absl::Status RunCuda(const ConvBackwardArgs& op, cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const ConvSpec spec, ReadConvSpec(op.attrs, op.filter.shape));
  if (op.d_output.numel() == 0) return ZeroIfWanted({op.d_input, op.d_filter, op.d_bias}, gpu);
  const Images in = Images::Of(op.input.shape, op.attrs.data_format);
  const Images out = Images::Of(op.d_output.shape, op.attrs.data_format);
  LODE_ASSIGN_OR_RETURN(const float* d_y, ToChannelsLast(out).Read(op.d_output, op.scratch, gpu));
  if (op.d_bias != nullptr) {
    LODE_RETURN_IF_ERROR(SumColumnsOnGpu(d_y, out.batch * out.pixels(), out.channels,
                                         op.d_bias->as<float>(), op.scratch, gpu));
  }
  if (op.filter.numel() == 0) return absl::OkStatus();  // The input has no channels.

  const Images& fine = spec.transposed ? out : in;
  const Images& coarse = spec.transposed ? in : out;
  const ConvWindows windows = {in.batch,
                               spec.groups,
                               fine.channels / spec.groups,
                               coarse.channels / spec.groups,
                               {spec.y.Over(in.height), coarse.height, fine.height},
                               {spec.x.Over(in.width), coarse.width, fine.width}};
  constexpr int64_t kMostDirectPairs = 16;  // Of channels, in a group.
  const bool direct = windows.fine_group * windows.coarse_group <= kMostDirectPairs;
  const Reordering of_filter = (direct ? Reordering::Reversed : Reordering::LastTwo)(
      coarse.channels, windows.fine_group, windows.taps());
  const Reordering of_input = ToChannelsLast(in);
  LODE_ASSIGN_OR_RETURN(const float* x, of_input.Read(op.input, op.scratch, gpu));
  LODE_ASSIGN_OR_RETURN(const float* filter, of_filter.Read(op.filter, op.scratch, gpu));
  float* d_x = of_input.Room(op.d_input, op.scratch);
  float* d_filter = of_filter.Room(op.d_filter, op.scratch);
  const ConvGradients gradients =
      spec.transposed ? ConvGradients{windows, d_y, x, filter, d_filter, nullptr, d_x}
                      : ConvGradients{windows, x, d_y, filter, d_filter, d_x, nullptr};
  LODE_RETURN_IF_ERROR(
      (direct ? DifferentiateDirectly : DifferentiateByPatches)(gradients, op.scratch, gpu));
  LODE_RETURN_IF_ERROR(of_filter.Write(d_filter, op.d_filter, gpu));
  return of_input.Write(d_x, op.d_input, gpu);
}

}  // namespace lode::kernels
