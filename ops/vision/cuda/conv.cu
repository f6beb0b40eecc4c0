// Convolutions: pointwise ones through cuBLAS, wide ones as a tiled product that gathers its
// pixels as it goes, and the rest one output to a thread.
#include "ops/elementwise/kernels/broadcast.h"
#include "ops/elementwise/kernels/optional.h"
#include "ops/elementwise/rewrites/activation.h"
#include "ops/vision/cuda/positions.h"
#include "ops/vision/kernels/conv.h"

namespace lode::kernels {
namespace {

// simd::Epilogue with its numbers in device memory.
struct ConvEnding {
  __device__ float Biased(float sum, int64_t channel) const {
    return bias != nullptr ? sum + bias[channel] : sum;
  }
  __device__ float Finished(float x, int64_t residual_index) const {
    if (residual != nullptr && !residual_last) x += residual[residual_index];
    x = Activate(activation, x);
    if (scale != nullptr) x = Times(x, *scale);
    if (shift != nullptr) x += *shift;
    return residual != nullptr && residual_last ? x + residual[residual_index] : x;
  }

  const float* bias = nullptr;
  simd::Activation activation = {};
  const float* scale = nullptr;
  const float* shift = nullptr;
  const float* residual = nullptr;
  bool residual_last = false;
};

struct FilterStrides {
  // As in a program, or with the spatial axes first and the outputs last.
  static FilterStrides Of(const ConvSpec& spec, bool taps_first) {
    const int64_t inputs = spec.in_channels / spec.groups;
    const int64_t outputs = spec.out_channels / spec.groups;
    const int64_t taps = spec.taps();
    if (taps_first) {
      return spec.transposed
                 ? FilterStrides{inputs * outputs, outputs, 1, spec.in_channels * outputs}
                 : FilterStrides{outputs, spec.out_channels, 1, inputs * spec.out_channels};
    }
    return spec.transposed ? FilterStrides{inputs * outputs * taps, outputs * taps, taps, 1}
                           : FilterStrides{inputs * outputs * taps, taps, inputs * taps, 1};
  }

  int64_t group;
  int64_t input;
  int64_t output;
  int64_t tap;
};

struct ConvJob {
  // The input under a tap of output `i`, or -1.
  __device__ int64_t Source(const Slide& slide, int64_t i, int64_t tap, int64_t inputs) const {
    int64_t source = i * slide.stride + tap * slide.dilation - slide.before;
    if (spec.transposed) {
      const int64_t spread = i + slide.before - tap * slide.dilation;
      if (spread < 0) return -1;
      const cuda::Division step = cuda::Divide(spread, slide.stride);
      source = step.remainder == 0 ? step.quotient : -1;
    }
    return source >= 0 && source < inputs ? source : -1;
  }

  __device__ void Store(float sum, int64_t channel, int64_t index) const {
    result[index] = ending.Finished(ending.Biased(sum, channel), index);
  }

  ConvSpec spec;   // With its padding settled.
  int64_t inputs;  // Of one group.
  int64_t outputs;
  Images in;
  Images out;
  const float* x;
  const float* filter;
  FilterStrides strides;
  ConvEnding ending;
  float* result;
};

absl::Status ConvolveDirectly(const ConvJob& job, cuda::Context& gpu) {
  return gpu.ForEach(job.out.shape().numel(), [=] __device__(int64_t index) {
    const Position p = Locate(job.out, index);
    const cuda::Division group = cuda::Divide(p.channel, job.outputs);
    const float* weights =
        job.filter + group.quotient * job.strides.group + group.remainder * job.strides.output;
    float sum = 0;
    // A filter with no inputs is empty, so its window may have any size.
    for (int64_t i = 0; job.inputs > 0 && i < job.spec.y.size; ++i) {
      const int64_t y = job.Source(job.spec.y, p.y, i, job.in.height);
      for (int64_t j = 0; y >= 0 && j < job.spec.x.size; ++j) {
        const int64_t x = job.Source(job.spec.x, p.x, j, job.in.width);
        if (x < 0) continue;
        const float* pixel = job.x + job.in.At({p.image, group.quotient * job.inputs, y, x});
        const float* tap = weights + (i * job.spec.x.size + j) * job.strides.tap;
        for (int64_t c = 0; c < job.inputs; ++c) {
          sum += pixel[c * job.in.channel_stride()] * tap[c * job.strides.input];
        }
      }
    }
    job.Store(sum, p.channel, index);
  });
}

// A block makes kPixels pixels of kChannels channels, and each of its threads kOwn by kOwn.
template <int kChannels>
struct ConvTile {
  static constexpr int kOwn = 4;
  static constexpr int kDepth = 16;
  static constexpr int kAcross = kChannels / kOwn;
  static constexpr int kDown = cuda::kBlockThreads / kAcross;
  static constexpr int kPixels = kDown * kOwn;
  static constexpr int kLoaders = cuda::kBlockThreads / kPixels;  // Threads to gather one pixel.

  float pixels[kDepth][kPixels];
  float weights[kDepth][kChannels];
};

template <int kChannels>
__global__ void TiledConvKernel(ConvJob job) {
  using Tile = ConvTile<kChannels>;
  Tile& tile = *cuda::SharedMemory<Tile>();
  const int64_t strips = cuda::DivideUp(job.outputs, kChannels);
  const int64_t first_output = blockIdx.x % strips * kChannels;
  const int64_t group = blockIdx.x / strips % job.spec.groups;
  const int64_t first_pixel = blockIdx.x / strips / job.spec.groups * Tile::kPixels;
  const Images grid = {job.out.batch, 1, job.out.height, job.out.width, true};
  const int thread = static_cast<int>(threadIdx.x);
  const int row = thread / Tile::kAcross;
  const int column = thread % Tile::kAcross;
  const Position gathered = Locate(grid, first_pixel + thread / Tile::kLoaders);
  const float* weights = job.filter + group * job.strides.group;
  float sums[Tile::kOwn][Tile::kOwn] = {};
  for (int64_t tap = 0; tap < job.spec.taps(); ++tap) {
    const cuda::Division at = cuda::Divide(tap, job.spec.x.size);
    const int64_t y = job.Source(job.spec.y, gathered.y, at.quotient, job.in.height);
    const int64_t x = job.Source(job.spec.x, gathered.x, at.remainder, job.in.width);
    const bool inside = gathered.image < grid.batch && y >= 0 && x >= 0;
    const int64_t source = job.in.At({gathered.image, group * job.inputs, y, x});
    for (int64_t first = 0; first < job.inputs; first += Tile::kDepth) {
      for (int k = thread % Tile::kLoaders; k < Tile::kDepth; k += Tile::kLoaders) {
        const bool real = inside && first + k < job.inputs;
        tile.pixels[k][thread / Tile::kLoaders] =
            real ? job.x[source + (first + k) * job.in.channel_stride()] : 0;
      }
      for (int i = thread; i < Tile::kDepth * kChannels; i += cuda::kBlockThreads) {
        const int64_t input = first + i / kChannels;
        const int64_t output = first_output + i % kChannels;
        const int64_t index =
            tap * job.strides.tap + input * job.strides.input + output * job.strides.output;
        tile.weights[i / kChannels][i % kChannels] =
            input < job.inputs && output < job.outputs ? weights[index] : 0;
      }
      __syncthreads();
      LODE_UNROLL
      for (int k = 0; k < Tile::kDepth; ++k) {
        LODE_UNROLL
        for (int i = 0; i < Tile::kOwn * Tile::kOwn; ++i) {
          sums[i / Tile::kOwn][i % Tile::kOwn] +=
              tile.pixels[k][row * Tile::kOwn + i / Tile::kOwn] *
              tile.weights[k][column * Tile::kOwn + i % Tile::kOwn];
        }
      }
      __syncthreads();
    }
  }
  LODE_UNROLL
  for (int i = 0; i < Tile::kOwn; ++i) {
    Position p = Locate(grid, first_pixel + row * Tile::kOwn + i);
    LODE_UNROLL
    for (int j = 0; j < Tile::kOwn; ++j) {
      const int64_t output = first_output + column * Tile::kOwn + j;
      p.channel = group * job.outputs + output;
      if (p.image < grid.batch && output < job.outputs) {
        job.Store(sums[i][j], p.channel, job.out.At(p));
      }
    }
  }
}

template <int kChannels>
absl::Status ConvolveInTiles(const ConvJob& job, cuda::Context& gpu) {
  using Tile = ConvTile<kChannels>;
  const int64_t blocks = cuda::DivideUp(job.out.batch * job.out.pixels(), Tile::kPixels) *
                         job.spec.groups * cuda::DivideUp(job.outputs, kChannels);
  return gpu.Launch(TiledConvKernel<kChannels>, {.blocks = blocks, .shared_bytes = sizeof(Tile)},
                    job);
}

absl::Status ConvolvePointwise(const ConvJob& job, cuda::Context& gpu) {
  const bool inputs_first = job.strides.output == 1 && job.strides.input == job.outputs;
  LODE_RETURN_IF_ERROR(
      gpu.Multiply({.rows = job.out.batch * job.out.pixels(),
                    .columns = job.outputs,
                    .depth = job.inputs,
                    .a = {job.x, job.inputs},
                    .b = {job.filter, inputs_first ? job.outputs : job.inputs, 0, !inputs_first},
                    .out = {job.result, job.outputs}}));
  return gpu.ForEach(job.out.shape().numel(), [=] __device__(int64_t i) {
    job.Store(job.result[i], cuda::Divide(i, job.outputs).remainder, i);
  });
}

absl::Status ConvolveOnGpu(ConvSpec spec, const Images& in, const float* x, const float* filter,
                           bool taps_first, const ConvEnding& ending, float* result,
                           cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const Images out, ConvOutput(spec, in));
  if (out.shape().numel() == 0) return absl::OkStatus();
  spec.y = spec.y.Over(in.height);
  spec.x = spec.x.Over(in.width);
  const int64_t inputs = spec.in_channels / spec.groups;
  const int64_t outputs = spec.out_channels / spec.groups;
  const ConvJob job = {spec,   inputs, outputs, in,
                       out,    x,      filter,  FilterStrides::Of(spec, taps_first),
                       ending, result};
  if (spec.pointwise() && spec.groups == 1 && in.channels_last && inputs > 0) {
    return ConvolvePointwise(job, gpu);
  }
  // A tile multiplies by zeros where a transposed filter's stride skips a tap.
  if (outputs < 8 || inputs < (spec.transposed ? 64 : 8)) return ConvolveDirectly(job, gpu);
  return outputs <= 32 ? ConvolveInTiles<32>(job, gpu) : ConvolveInTiles<64>(job, gpu);
}

}  // namespace

absl::Status RunCuda(const ConvArgs& op, cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const ConvSpec spec, ReadConvSpec(op.attrs, op.filter.shape));
  return ConvolveOnGpu(spec, Images::Of(op.input.shape, op.attrs.data_format), op.input.as<float>(),
                       op.filter.as<float>(), /*taps_first=*/false,
                       {.bias = ElementsOrNull<float>(op.bias)}, op.output.as<float>(), gpu);
}

absl::Status RunCuda(const PackedConv2dArgs& op, cuda::Context& gpu) {
  const Images in = Images::Of(op.input.shape, ImageLayout::kNhwc);
  LODE_ASSIGN_OR_RETURN(const Images out, ConvOutput(op.attrs.spec, in));
  const auto convolve = [&](const ConvEnding& ending, float* to) {
    return ConvolveOnGpu(op.attrs.spec, in, op.input.as<float>(), op.filter.as<float>(),
                         /*taps_first=*/true, ending, to, gpu);
  };
  const ConvEnding ending = {ElementsOrNull<float>(op.bias),     op.attrs.activation,
                             ElementsOrNull<float>(op.scale),    ElementsOrNull<float>(op.shift),
                             ElementsOrNull<float>(op.residual), op.attrs.residual_last};
  auto* result = op.output.as<float>();
  if (op.residual == nullptr || op.residual->shape == out.shape()) return convolve(ending, result);
  auto* sums = op.scratch.Take<float>(out.shape().numel());
  LODE_RETURN_IF_ERROR(convolve({.bias = ending.bias}, sums));
  const Broadcast pairs(out.shape(), op.residual->shape);
  return gpu.ForEach(op.output.numel(), [=] __device__(int64_t i) {
    const Broadcast::Offsets at = pairs.At(i);
    result[i] = ending.Finished(sums[at.x], at.y);
  });
}

}  // namespace lode::kernels
