#include "ops/vision/kernels/conv.h"

#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/optional.h"
#include "ops/simd/arrays/reduce.h"
#include "ops/simd/conv/conv_backward.h"
#include "ops/vision/kernels/window.h"

namespace lode::kernels {
namespace {

// The plain kernels work on a plane of the filter at a time, which joins an input channel to an
// output channel.
struct ConvPlanes {
  ConvPlanes(const ConvSpec& conv, const Shape& input, const Shape& output, ImageLayout layout)
      : spec(conv), in(Images::Of(input, layout)), out(Images::Of(output, layout)) {}

  // Calls visit(index in the filter, in the input, in the output) for each product that goes into
  // one channel of one output image.
  template <class Visitor>
  void ForEachProduct(int64_t image, int64_t channel, const Visitor& visit) const {
    const int64_t inputs = spec.in_channels / spec.groups;
    const int64_t outputs = spec.out_channels / spec.groups;
    for (int64_t i = 0; i < inputs; ++i) {
      const int64_t source = channel / outputs * inputs + i;
      const int64_t plane =
          spec.transposed ? source * outputs + channel % outputs : channel * inputs + i;
      WalkPlane(plane * spec.taps(), in.At({image, source, 0, 0}), out.At({image, channel, 0, 0}),
                visit);
    }
  }

  template <class Visitor>
  void WalkPlane(int64_t weights, int64_t from, int64_t to, const Visitor& visit) const {
    const Slide y = spec.y.Over(in.height);
    const Slide x = spec.x.Over(in.width);
    const Images& coarse = spec.transposed ? in : out;
    const Images& fine = spec.transposed ? out : in;
    const int64_t from_step = in.pixel_stride() * (spec.transposed ? 1 : x.stride);
    const int64_t to_step = out.pixel_stride() * (spec.transposed ? x.stride : 1);
    for (int64_t tap = 0; tap < y.size * x.size; ++tap) {
      const TapSpan rows(y, tap / x.size, coarse.height, fine.height);
      const TapSpan columns(x, tap % x.size, coarse.width, fine.width);
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        int64_t source = fine.At(
            {0, 0, row * y.stride + rows.offset, columns.begin * x.stride + columns.offset});
        int64_t target = coarse.At({0, 0, row, columns.begin});
        if (spec.transposed) std::swap(source, target);
        for (int64_t i = 0; i < columns.end - columns.begin; ++i) {
          visit(weights + tap, from + source + i * from_step, to + target + i * to_step);
        }
      }
    }
  }

  const ConvSpec& spec;
  Images in;
  Images out;
};

template <class T>
void Convolve(const ConvArgs& op, const ConvSpec& spec) {
  if (op.output.numel() == 0) return;
  const ConvPlanes planes(spec, op.input.shape, op.output.shape, op.attrs.data_format);
  const Images& out = planes.out;
  const T* x = op.input.as<T>();
  const T* filter = op.filter.as<T>();
  T* y = op.output.as<T>();
  const auto compute = [&](int64_t image, int64_t channel) {
    T* to = y + out.At({image, channel, 0, 0});
    const T bias = op.bias != nullptr ? op.bias->as<T>()[channel] : 0;
    for (int64_t i = 0; i < out.pixels(); ++i) to[i * out.pixel_stride()] = bias;
    planes.ForEachProduct(image, channel, [=](int64_t weight, int64_t from, int64_t at) {
      y[at] += filter[weight] * x[from];
    });
  };
  const int64_t cost = out.pixels() * (spec.in_channels / spec.groups);
  ParallelRanges(out.batch * out.channels, cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) compute(i / out.channels, i % out.channels);
  });
}

template <class T>
void ConvolveBackward(const ConvBackwardArgs& op, const ConvSpec& spec) {
  ZeroIfWanted({op.d_input, op.d_filter, op.d_bias});
  if (op.d_output.numel() == 0) return;
  const ConvPlanes planes(spec, op.input.shape, op.d_output.shape, op.attrs.data_format);
  const T* x = op.input.as<T>();
  const T* filter = op.filter.as<T>();
  const T* d_y = op.d_output.as<T>();
  T* d_x = ElementsOrNull<T>(op.d_input);
  const int64_t weights = op.filter.numel();
  auto* sums = op.scratch.Take<double>(weights + spec.out_channels);
  std::fill_n(sums, weights + spec.out_channels, 0.0);
  for (int64_t i = 0; i < planes.out.batch * spec.out_channels; ++i) {
    planes.ForEachProduct(i / spec.out_channels, i % spec.out_channels,
                          [=](int64_t weight, int64_t from, int64_t at) {
                            sums[weight] += d_y[at] * x[from];
                            if (d_x != nullptr) d_x[from] += d_y[at] * filter[weight];
                          });
  }
  planes.out.ForEach([&](const Position& p, int64_t at) { sums[weights + p.channel] += d_y[at]; });
  if (op.d_filter != nullptr) std::copy_n(sums, weights, op.d_filter->as<T>());
  if (op.d_bias != nullptr) std::copy_n(sums + weights, spec.out_channels, op.d_bias->as<T>());
}

}  // namespace

absl::StatusOr<ConvSpec> ReadConvSpec(const ConvAttrs& attrs, const Shape& filter) {
  LODE_REQUIRE(filter.rank() == 4, "input Filter has shape ", filter, ", but must have rank 4");
  LODE_REQUIRE(attrs.groups > 0, "'groups' is ", attrs.groups, ", but must be positive");
  LODE_REQUIRE(!Known(filter[0]) || filter[0] % attrs.groups == 0, "'groups' is ", attrs.groups,
               ", but must divide the first size of the filter, whose shape is ", filter);
  LODE_ASSIGN_OR_RETURN(const Slides slides,
                        ReadSlides(filter[2], filter[3], attrs.strides, attrs.dilations,
                                   attrs.paddings, attrs.padding_algorithm));
  ConvSpec spec = {.in_channels = MultiplySizes(filter[1], attrs.groups),
                   .out_channels = filter[0],
                   .groups = attrs.groups,
                   .y = slides.y,
                   .x = slides.x,
                   .transposed = attrs.kind == ConvKind::kConv2dTranspose};
  if (!spec.transposed) return spec;
  std::swap(spec.in_channels, spec.out_channels);
  LODE_ASSIGN_OR_RETURN(spec.surplus_y,
                        ReadSurplus(attrs.output_size, attrs.output_padding, 2, 0, spec.y));
  LODE_ASSIGN_OR_RETURN(spec.surplus_x,
                        ReadSurplus(attrs.output_size, attrs.output_padding, 2, 1, spec.x));
  return spec;
}

absl::StatusOr<Images> ConvOutput(const ConvSpec& spec, const Images& in) {
  LODE_REQUIRE(Compatible(in.channels, spec.in_channels), "the images have ", in.channels,
               " channels, but the filter takes ", spec.in_channels, "; give them in the layout ",
               "that the model expects, which is usually [batch, channels, height, width]");
  const auto along = [&](const Slide& slide, const Surplus& surplus, int64_t input) {
    return spec.transposed ? SpreadSize(slide, surplus, input) : CountWindows(slide, input);
  };
  Images out = in;
  out.channels = spec.out_channels;
  LODE_ASSIGN_OR_RETURN(out.height, along(spec.y, spec.surplus_y, in.height));
  LODE_ASSIGN_OR_RETURN(out.width, along(spec.x, spec.surplus_x, in.width));
  return out;
}

absl::Status Infer(const ConvArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Images in, CheckImages("Input", op.input, op.attrs.data_format));
  LODE_ASSIGN_OR_RETURN(const ConvSpec spec, ReadConvSpec(op.attrs, op.filter.shape));
  LODE_ASSIGN_OR_RETURN(const Images out, ConvOutput(spec, in));
  if (op.bias != nullptr) LODE_RETURN_IF_ERROR(CheckShape("Bias", *op.bias, {out.channels}));
  op.output.shape = out.shape();
  op.output.lod = op.input.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const ConvArgs& op) {
  LODE_ASSIGN_OR_RETURN(const ConvSpec spec, ReadConvSpec(op.attrs, op.filter.shape));
  VisitFloat(op.input.dtype, [&]<class T>(T) { Convolve<T>(op, spec); });
  return absl::OkStatus();
}

absl::Status RunCpu(const ConvBackwardArgs& op) {
  LODE_ASSIGN_OR_RETURN(const ConvSpec spec, ReadConvSpec(op.attrs, op.filter.shape));
  VisitFloat(op.input.dtype, [&]<class T>(T) { ConvolveBackward<T>(op, spec); });
  return absl::OkStatus();
}

absl::Status RunTuned(const ConvBackwardArgs& op) {
  if (op.attrs.data_format != ImageLayout::kNhwc || op.input.numel() == 0 ||
      op.d_output.numel() == 0) {
    return RunCpu(op);
  }
  LODE_ASSIGN_OR_RETURN(const ConvSpec spec, ReadConvSpec(op.attrs, op.filter.shape));
  const Images in = Images::Of(op.input.shape, ImageLayout::kNhwc);
  const Images out = Images::Of(op.d_output.shape, ImageLayout::kNhwc);
  const simd::ConvFilter filter = VectorFilter(spec, in.height, in.width);
  const auto* d_y = op.d_output.as<float>();
  if (op.d_bias != nullptr) {
    simd::ReduceColumns(simd::Reduction::kSum, d_y, op.d_bias->as<float>(),
                        out.batch * out.pixels(), out.channels, out.channels);
  }
  if (op.d_filter != nullptr) {
    simd::ConvFilterGradient(filter, SizesOf(in, out), op.input.as<float>(), d_y,
                             op.d_filter->as<float>(), op.scratch);
  }
  if (op.d_input != nullptr) {
    simd::ConvInputGradient(filter, SizesOf(in, out), op.filter.as<float>(), d_y,
                            op.d_input->as<float>(), op.scratch);
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
