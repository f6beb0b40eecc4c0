#include "ops/vision/conv.h"

#include "framework/base/parallel.h"
#include "ops/vision/window.h"

namespace lode::kernels {
namespace {

// Adds what one plane of the filter makes of one input channel to one output channel.
template <class T>
void AddPlane(const ConvSpec& spec, const T* taps, const Images& in, const T* from,
              const Images& out, T* to) {
  const Slide y = spec.y.Over(in.height);
  const Slide x = spec.x.Over(in.width);
  const Images& coarse = spec.transposed ? in : out;
  const Images& fine = spec.transposed ? out : in;
  const int64_t from_step = in.pixel_stride() * (spec.transposed ? 1 : x.stride);
  const int64_t to_step = out.pixel_stride() * (spec.transposed ? x.stride : 1);
  for (int64_t tap = 0; tap < y.size * x.size; ++tap) {
    const T weight = taps[tap];
    const TapSpan rows(y, tap / x.size, coarse.height, fine.height);
    const TapSpan columns(x, tap % x.size, coarse.width, fine.width);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      int64_t source =
          fine.At({0, 0, row * y.stride + rows.offset, columns.begin * x.stride + columns.offset});
      int64_t target = coarse.At({0, 0, row, columns.begin});
      if (spec.transposed) std::swap(source, target);
      for (int64_t i = 0; i < columns.end - columns.begin; ++i) {
        to[target + i * to_step] += weight * from[source + i * from_step];
      }
    }
  }
}

template <class T>
void Convolve(const ConvArgs& op, const ConvSpec& spec) {
  const Images in = Images::Of(op.input.shape, op.attrs.data_format);
  const Images out = Images::Of(op.output.shape, op.attrs.data_format);
  const int64_t inputs = spec.in_channels / spec.groups;
  const int64_t outputs = spec.out_channels / spec.groups;
  const int64_t taps = spec.taps();
  const auto compute = [&](int64_t image, int64_t channel) {
    T* to = op.output.as<T>() + out.At({image, channel, 0, 0});
    const T bias = op.bias != nullptr ? op.bias->as<T>()[channel] : 0;
    for (int64_t i = 0; i < out.pixels(); ++i) to[i * out.pixel_stride()] = bias;
    for (int64_t i = 0; i < inputs; ++i) {
      const int64_t source = channel / outputs * inputs + i;
      const int64_t plane =
          spec.transposed ? source * outputs + channel % outputs : channel * inputs + i;
      AddPlane(spec, op.filter.as<T>() + plane * taps, in,
               op.input.as<T>() + in.At({image, source, 0, 0}), out, to);
    }
  };
  ParallelRanges(out.batch * out.channels, out.pixels() * inputs, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) compute(i / out.channels, i % out.channels);
  });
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

}  // namespace lode::kernels
