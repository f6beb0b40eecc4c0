#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/optional.h"
#include "ops/vision/kernels/images.h"
#include "ops/vision/kernels/volumes.h"
#include "ops/vision/kernels/window.h"

namespace lode::kernels {
namespace {

absl::StatusOr<Slide> ReadVolumeSlide(const Conv3dTransposeAttrs& a, size_t axis, int64_t size) {
  LODE_REQUIRE(a.strides.size() == 3 && a.dilations.size() == 3, "'strides' and 'dilations' have ",
               a.strides.size(), " and ", a.dilations.size(), " entries, but need 3 each");
  LODE_REQUIRE(a.paddings.size() == 3 || a.paddings.size() == 6, "'paddings' has ",
               a.paddings.size(), " entries, but needs 3, or two for each axis");
  const size_t sides = a.paddings.size() / 3;
  // It is read as the width of an image that is one pixel high.
  LODE_ASSIGN_OR_RETURN(
      const Slides read,
      ReadSlides(1, size, {1, a.strides[axis]}, {1, a.dilations[axis]},
                 {0, 0, a.paddings[axis * sides], a.paddings[axis * sides + sides - 1]},
                 a.padding_algorithm));
  return read.x;
}

struct VolumeSpread {
  template <class Args>
  static absl::StatusOr<VolumeSpread> Of(const Args& op) {
    const Conv3dTransposeAttrs& a = op.attrs;
    const Shape& filter = op.filter.shape;
    LODE_ASSIGN_OR_RETURN(const Volumes in,
                          Volumes::Of("Input", op.input, 3, a.data_format == VolumeLayout::kNdhwc));
    LODE_RETURN_IF_ERROR(CheckRank("Filter", op.filter, 5));
    LODE_REQUIRE(a.groups > 0 && (!Known(filter[0]) || filter[0] % a.groups == 0), "'groups' is ",
                 a.groups, ", but must divide the first size of the filter ", filter);
    LODE_REQUIRE(Compatible(in.channels, filter[0]), "the input has ", in.channels,
                 " channels, but the filter ", filter, " takes ", filter[0]);
    VolumeSpread spread = {in, in, a.groups};
    spread.out.channels = MultiplySizes(filter[1], a.groups);
    for (int i = 0; i < 3; ++i) {
      LODE_ASSIGN_OR_RETURN(const Slide slide, ReadVolumeSlide(a, i, filter[2 + i]));
      LODE_ASSIGN_OR_RETURN(const Surplus surplus,
                            ReadSurplus(a.output_size, a.output_padding, 3, i, slide));
      LODE_ASSIGN_OR_RETURN(spread.out.sizes[i], SpreadSize(slide, surplus, in.sizes[i]));
      spread.slides[i] = slide.Over(in.sizes[i]);
    }
    return spread;
  }

  // Calls visit(offset in an input channel, in an output channel) for the voxels that a tap joins.
  template <class Visitor>
  void WalkTap(const Voxel& tap, const Visitor& visit) const {
    Voxel begin, end, offset;
    for (int i = 0; i < 3; ++i) {
      const TapSpan span(slides[i], tap[i], in.sizes[i], out.sizes[i]);
      begin[i] = span.begin;
      end[i] = span.end;
      offset[i] = span.offset;
    }
    ForEachVoxel(begin, end, [&](const Voxel& source) {
      Voxel target;
      for (int i = 0; i < 3; ++i) target[i] = source[i] * slides[i].stride + offset[i];
      visit(in.Offset(source), out.Offset(target));
    });
  }

  // Calls visit(index in the filter, in the input, in the output) for each product that goes into
  // one channel of one output volume.
  template <class Visitor>
  void ForEachProduct(int64_t item, int64_t channel, const Visitor& visit) const {
    const Voxel window = {slides[0].size, slides[1].size, slides[2].size};
    const int64_t inputs = in.channels / groups;
    const int64_t outputs = out.channels / groups;
    for (int64_t i = 0; i < inputs; ++i) {
      const int64_t input = channel / outputs * inputs + i;
      int64_t weight = (input * outputs + channel % outputs) * window[0] * window[1] * window[2];
      const int64_t source = in.Plane(item, input);
      const int64_t target = out.Plane(item, channel);
      ForEachVoxel({}, window, [&](const Voxel& tap) {
        WalkTap(tap, [&](int64_t from, int64_t to) { visit(weight, source + from, target + to); });
        ++weight;
      });
    }
  }

  Volumes in;
  Volumes out;
  int64_t groups;
  std::array<Slide, 3> slides = {};
};

}  // namespace

absl::Status Infer(const Conv3dTransposeArgs& op) {
  LODE_ASSIGN_OR_RETURN(const VolumeSpread spread, VolumeSpread::Of(op));
  op.output.shape = spread.out.shape();
  op.output.lod = op.input.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const Conv3dTransposeArgs& op) {
  LODE_ASSIGN_OR_RETURN(const VolumeSpread spread, VolumeSpread::Of(op));
  if (op.output.numel() == 0) return absl::OkStatus();
  const int64_t channels = spread.out.channels;
  const int64_t cost = spread.in.voxels() * (op.filter.numel() / channels);
  VisitFloat(op.input.dtype, [&]<class T>(T) {
    std::fill_n(op.output.as<T>(), op.output.numel(), T{0});
    ParallelRanges(spread.out.batch * channels, cost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        spread.ForEachProduct(
            i / channels, i % channels, [&](int64_t weight, int64_t from, int64_t to) {
              op.output.as<T>()[to] += op.filter.as<T>()[weight] * op.input.as<T>()[from];
            });
      }
    });
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const Conv3dTransposeBackwardArgs& op) {
  LODE_ASSIGN_OR_RETURN(const VolumeSpread spread, VolumeSpread::Of(op));
  ZeroIfWanted({op.d_input, op.d_filter});
  const int64_t channels = spread.out.channels;
  VisitFloat(op.input.dtype, [&]<class T>(T) {
    T* d_x = ElementsOrNull<T>(op.d_input);
    T* d_filter = ElementsOrNull<T>(op.d_filter);
    for (int64_t i = 0; i < spread.out.batch * channels; ++i) {
      spread.ForEachProduct(i / channels, i % channels,
                            [&](int64_t weight, int64_t from, int64_t to) {
                              const T gradient = op.d_output.as<T>()[to];
                              if (d_x != nullptr) d_x[from] += gradient * op.filter.as<T>()[weight];
                              if (d_filter != nullptr)
                                d_filter[weight] += gradient * op.input.as<T>()[from];
                            });
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
