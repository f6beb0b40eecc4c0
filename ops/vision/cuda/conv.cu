// Chooses a convolution's method. One that takes each pixel alone is a cuBLAS product, and most
// others become passes for the kernels of conv_pass.h. What those cannot index has one output to a
// thread.
#include <algorithm>
#include <numeric>

#include "ops/elementwise/kernels/optional.h"
#include "ops/vision/cuda/conv_pass.h"
#include "ops/vision/cuda/positions.h"
#include "ops/vision/cuda/reordering.h"
#include "ops/vision/kernels/conv.h"

namespace lode::kernels {
namespace {

// A pass has no more elements in a tensor, or positions on an axis, so that a sum of two fits int.
constexpr int64_t kMostInConvPass = (1 << 30) - 1;
// A transposed convolution takes a pass for each phase of its strides.
constexpr int64_t kMostConvPhases = 64;

// On channels-last images, with the filter as pack_filters leaves it.
struct ConvJob {
  __host__ __device__ int64_t inputs() const { return spec.in_channels / spec.groups; }
  __host__ __device__ int64_t outputs() const { return spec.out_channels / spec.groups; }

  // The filter is [taps, inputs, groups, outputs], or [taps, groups, inputs, outputs] if
  // transposed.
  __host__ __device__ int64_t tap_step() const { return inputs() * spec.out_channels; }
  __host__ __device__ int64_t group_step() const {
    return spec.transposed ? inputs() * outputs() : outputs();
  }
  __host__ __device__ int64_t input_step() const {
    return spec.transposed ? outputs() : spec.out_channels;
  }

  // The input under a tap of output `i`, or -1.
  __device__ int64_t Source(const Slide& slide, int64_t i, int64_t tap, int64_t size) const {
    int64_t source = i * slide.stride + tap * slide.dilation - slide.before;
    if (spec.transposed) {
      const int64_t spread = i + slide.before - tap * slide.dilation;
      if (spread < 0) return -1;
      const cuda::Division step = cuda::Divide(spread, slide.stride);
      source = step.remainder == 0 ? step.quotient : -1;
    }
    return source >= 0 && source < size ? source : -1;
  }

  ConvSpec spec;  // With its padding settled.
  Images in;
  Images out;
  const float* x;
  const float* filter;
  GpuEpilogue epilogue;
  float* result;
};

absl::Status ConvolveAnySize(const ConvJob& job, cuda::Context& gpu) {
  const int64_t inputs = job.inputs();
  const int64_t outputs = job.outputs();
  const int64_t tap_step = job.tap_step();
  const int64_t group_step = job.group_step();
  const int64_t input_step = job.input_step();
  return gpu.ForEach(job.out.shape().numel(), [=] __device__(int64_t index) {
    const Position p = Locate(job.out, index);
    const cuda::Division group = cuda::Divide(p.channel, outputs);
    const float* weights = job.filter + group.quotient * group_step + group.remainder;
    cuda::Floats<1> sum = {};
    // A filter with no inputs is empty, so its window may have any size.
    for (int64_t i = 0; inputs > 0 && i < job.spec.y.size; ++i) {
      const int64_t y = job.Source(job.spec.y, p.y, i, job.in.height);
      for (int64_t j = 0; y >= 0 && j < job.spec.x.size; ++j) {
        const int64_t x = job.Source(job.spec.x, p.x, j, job.in.width);
        if (x < 0) continue;
        const float* pixel = job.x + job.in.At({p.image, group.quotient * inputs, y, x});
        const float* tap = weights + (i * job.spec.x.size + j) * tap_step;
        for (int64_t c = 0; c < inputs; ++c) sum[0] += pixel[c] * tap[c * input_step];
      }
    }
    job.epilogue.Apply(sum, p.channel, index).Store(job.result + index);
  });
}

absl::Status ConvolvePointwise(const ConvJob& job, cuda::Context& gpu) {
  LODE_RETURN_IF_ERROR(gpu.Multiply({.rows = job.out.batch * job.out.pixels(),
                                     .columns = job.outputs(),
                                     .depth = job.inputs(),
                                     .a = {job.x, job.inputs()},
                                     .b = {job.filter, job.outputs()},
                                     .out = {job.result, job.outputs()}}));
  return ApplyEpilogue(job.epilogue, job.result, job.out.shape().numel(), job.outputs(), gpu);
}

// Whether a transposed convolution gives each input a window of its own, and those tile the output.
bool WindowsTile(const Slide& slide, int64_t inputs, int64_t outputs) {
  return slide.size == slide.stride && slide.dilation == 1 && slide.before == 0 &&
         outputs == inputs * slide.stride;
}

// From `planes`, which is [taps, input pixels, channels].
template <int kLanes>
absl::Status InterleaveTaps(const ConvJob& job, const float* planes, cuda::Context& gpu) {
  const int64_t pixels = job.in.batch * job.in.pixels();
  return gpu.ForEach(job.out.shape().numel() / kLanes, [=] __device__(int64_t pack) {
    const int64_t index = pack * kLanes;
    const auto [pixel, channel] = cuda::Divide(index, job.out.channels);
    const auto [window, j] = cuda::Divide(pixel, job.spec.x.size);
    const auto [line, column] = cuda::Divide(window, job.in.width);
    const auto [row, i] = cuda::Divide(line, job.spec.y.size);
    const int64_t source = (i * job.spec.x.size + j) * pixels + row * job.in.width + column;
    const auto sums = cuda::Floats<kLanes>::Load(planes + source * job.out.channels + channel);
    job.epilogue.Apply(sums, channel, index).Store(job.result + index);
  });
}

// Each tap is then a pointwise convolution.
absl::Status ConvolveTapByTap(const ConvJob& job, Scratch& scratch, cuda::Context& gpu) {
  const int64_t pixels = job.in.batch * job.in.pixels();
  auto* planes = scratch.Take<float>(job.out.shape().numel());
  LODE_RETURN_IF_ERROR(gpu.Multiply({.rows = pixels,
                                     .columns = job.outputs(),
                                     .depth = job.inputs(),
                                     .a = {job.x, job.inputs()},
                                     .b = {job.filter, job.outputs(), job.tap_step()},
                                     .out = {planes, job.outputs(), pixels * job.outputs()},
                                     .batch = job.spec.taps()}));
  return job.outputs() % 4 == 0 && job.epilogue.aligned() && cuda::Aligned16(job.result)
             ? InterleaveTaps<4>(job, planes, gpu)
             : InterleaveTaps<1>(job, planes, gpu);
}

// One axis of a job. If that is transposed, the outputs whose positions leave the same remainder by
// the stride meet the same taps, so each such phase is an ordinary convolution with a stride of 1.
struct ConvJobAxis {
  struct Phase {
    ConvPassAxis axis;
    int64_t filter_offset;
    int64_t output_offset;
  };

  int64_t phases() const { return transposed ? std::min(slide.stride, outputs) : 1; }

  bool FitsPass() const {
    constexpr double kOverhang = 8;  // Kernels find the windows of a few outputs beyond the last.
    const double positions = (static_cast<double>(transposed ? inputs : outputs) + kOverhang) *
                                 static_cast<double>(slide.stride) +
                             static_cast<double>(slide.size) * static_cast<double>(slide.dilation) +
                             static_cast<double>(slide.before);
    return positions <= kMostInConvPass;
  }

  Phase At(int64_t phase) const {
    int64_t first_tap = 0;
    int64_t taps_apart = 1;
    int64_t outputs_apart = 1;
    int64_t first = -slide.before;
    int64_t dilation = slide.dilation;
    if (transposed) {
      const auto spread = [&] { return phase + slide.before - first_tap * slide.dilation; };
      while (first_tap < slide.size && spread() % slide.stride != 0) ++first_tap;
      taps_apart = slide.stride / std::gcd(slide.stride, slide.dilation);
      outputs_apart = slide.stride;
      first = spread() / slide.stride;
      dilation = -taps_apart * slide.dilation / slide.stride;
    }
    const int64_t taps = cuda::DivideUp(slide.size - first_tap, taps_apart);
    return {{.inputs = static_cast<uint32_t>(inputs),
             .outputs = static_cast<uint32_t>(cuda::DivideUp(outputs - phase, outputs_apart)),
             .taps = static_cast<uint32_t>(taps),
             .first = static_cast<int>(first),
             .stride = static_cast<int>(slide.stride / outputs_apart),
             .dilation = static_cast<int>(dilation),
             .input_step = static_cast<uint32_t>(input_step),
             .output_step = static_cast<uint32_t>(output_step * outputs_apart),
             .tap_step = static_cast<uint32_t>(tap_step * taps_apart)},
            taps > 0 ? first_tap * tap_step : 0,
            phase * output_step};
  }

  Slide slide;
  bool transposed;
  int64_t inputs;
  int64_t outputs;
  int64_t input_step;
  int64_t output_step;
  int64_t tap_step;
};

absl::Status RunConvPass(const ConvPass& pass, Scratch& scratch, cuda::Context& gpu) {
  // A tile pads the inputs to a multiple of four, and the outputs to a multiple of eight.
  const bool narrow = pass.inputs < (pass.outputs < 8 ? 16 : 8);
  return narrow || pass.y.taps == 0 || pass.x.taps == 0 ? ConvolveDirectly(pass, gpu)
                                                        : ConvolveInTiles(pass, scratch, gpu);
}

absl::Status ConvolveChannelsLast(const ConvJob& job, Scratch& scratch, cuda::Context& gpu) {
  const ConvSpec& spec = job.spec;
  const Images& in = job.in;
  const Images& out = job.out;
  if (job.inputs() == 0) return ConvolveAnySize(job, gpu);
  if (spec.pointwise() && spec.groups == 1) return ConvolvePointwise(job, gpu);
  if (spec.transposed && spec.groups == 1 && WindowsTile(spec.y, in.height, out.height) &&
      WindowsTile(spec.x, in.width, out.width)) {
    return ConvolveTapByTap(job, scratch, gpu);
  }

  const ConvJobAxis y = {spec.y,
                         spec.transposed,
                         in.height,
                         out.height,
                         in.width * in.channels,
                         out.width * out.channels,
                         spec.x.size * job.tap_step()};
  const ConvJobAxis x = {spec.x,      spec.transposed, in.width,      out.width,
                         in.channels, out.channels,    job.tap_step()};
  const int64_t in_image = in.pixels() * in.channels;
  const int64_t out_image = out.pixels() * out.channels;
  const int64_t most_images = kMostInConvPass / std::max(in_image, out_image);
  if (most_images == 0 || spec.y.size * y.tap_step > kMostInConvPass || !y.FitsPass() ||
      !x.FitsPass() || y.phases() * x.phases() > kMostConvPhases) {
    return ConvolveAnySize(job, gpu);
  }
  for (int64_t image = 0; image < in.batch; image += most_images) {
    for (int64_t phase = 0; phase < y.phases() * x.phases(); ++phase) {
      const ConvJobAxis::Phase down = y.At(phase / x.phases());
      const ConvJobAxis::Phase across = x.At(phase % x.phases());
      const int64_t first_output = image * out_image + down.output_offset + across.output_offset;
      ConvPass pass = {.y = down.axis,
                       .x = across.axis,
                       .images = static_cast<uint32_t>(std::min(most_images, in.batch - image)),
                       .groups = static_cast<uint32_t>(spec.groups),
                       .inputs = static_cast<uint32_t>(job.inputs()),
                       .outputs = static_cast<uint32_t>(job.outputs()),
                       .input_image_step = static_cast<uint32_t>(in_image),
                       .output_image_step = static_cast<uint32_t>(out_image),
                       .filter_group_step = static_cast<uint32_t>(job.group_step()),
                       .filter_input_step = static_cast<uint32_t>(job.input_step()),
                       .input = job.x + image * in_image,
                       .filter = job.filter + down.filter_offset + across.filter_offset,
                       .result = job.result + first_output,
                       .epilogue = job.epilogue};
      if (pass.epilogue.residual != nullptr) pass.epilogue.residual += first_output;
      LODE_RETURN_IF_ERROR(RunConvPass(pass, scratch, gpu));
    }
  }
  return absl::OkStatus();
}

ConvSpec WithSettledPadding(ConvSpec spec, const Images& in) {
  spec.y = spec.y.Over(in.height);
  spec.x = spec.x.Over(in.width);
  return spec;
}

}  // namespace

// Does in each call the transpositions that the optimised path leaves out or does once.
absl::Status RunCuda(const ConvArgs& op, cuda::Context& gpu) {
  if (op.output.numel() == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const ConvSpec spec, ReadConvSpec(op.attrs, op.filter.shape));
  const Shape& shape = op.filter.shape;
  Images in = Images::Of(op.input.shape, op.attrs.data_format);
  Images out = Images::Of(op.output.shape, op.attrs.data_format);
  const Reordering of_filter = spec.transposed
                                   ? Reordering::LastTwo(1, shape[0] * shape[1], spec.taps())
                                   : Reordering::Reversed(shape[0], shape[1], spec.taps());
  const Reordering of_output = ToChannelsLast(out);
  LODE_ASSIGN_OR_RETURN(const float* filter, of_filter.Read(op.filter, op.scratch, gpu));
  LODE_ASSIGN_OR_RETURN(const float* x, ToChannelsLast(in).Read(op.input, op.scratch, gpu));
  float* result = of_output.Room(&op.output, op.scratch);
  in.channels_last = out.channels_last = true;
  const GpuEpilogue epilogue = {.bias = ElementsOrNull<float>(op.bias)};
  LODE_RETURN_IF_ERROR(ConvolveChannelsLast(
      {WithSettledPadding(spec, in), in, out, x, filter, epilogue, result}, op.scratch, gpu));
  return of_output.Write(result, &op.output, gpu);
}

absl::Status RunCuda(const PackedConv2dArgs& op, cuda::Context& gpu) {
  if (op.output.numel() == 0) return absl::OkStatus();
  const Images in = Images::Of(op.input.shape, ImageLayout::kNhwc);
  LODE_ASSIGN_OR_RETURN(const Images out, ConvOutput(op.attrs.spec, in));
  const auto convolve = [&](const GpuEpilogue& epilogue, float* to) {
    return ConvolveChannelsLast({WithSettledPadding(op.attrs.spec, in), in, out,
                                 op.input.as<float>(), op.filter.as<float>(), epilogue, to},
                                op.scratch, gpu);
  };
  GpuEpilogue epilogue = {.bias = ElementsOrNull<float>(op.bias),
                          .activation = op.attrs.activation,
                          .residual = ElementsOrNull<float>(op.residual),
                          .residual_last = op.attrs.residual_last};
  epilogue.scale.address = ElementsOrNull<float>(op.scale);
  epilogue.shift.address = ElementsOrNull<float>(op.shift);
  auto* result = op.output.as<float>();
  if (op.residual == nullptr || op.residual->shape == out.shape())
    return convolve(epilogue, result);
  auto* sums = op.scratch.Take<float>(out.shape().numel());
  LODE_RETURN_IF_ERROR(convolve({}, sums));
  return ApplyEpilogue(epilogue, sums, {out.shape(), op.residual->shape}, out.channels, result,
                       gpu);
}

}  // namespace lode::kernels
