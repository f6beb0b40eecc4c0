// A convolution as an implicit matrix product: [pixels, taps * inputs] by [taps * inputs, outputs],
// where each block gathers its tile of the first matrix from the images as it goes.
//
// The depth is counted in quads, which are four adjacent inputs of one tap; a tap's last quad is
// padded with zeros. If there are too few tiles to fill a GPU, the depth is split into parts as
// well, and a second kernel adds those up in order.
#include <algorithm>

#include "ops/vision/cuda/conv_pass.h"

namespace lode::kernels {
namespace {

using Quad = cuda::Floats<4>;

constexpr int kTilePixels = 128;
constexpr int kQuadsPerStep = 4;
// A thread's share of a tile is this many pixels by two quads of outputs. So each warp of a block
// widens the tile by eight outputs.
constexpr int kOwnPixels = kTilePixels / cuda::kWarpSize;
constexpr int kOutputsPerWarp = 8;

struct ConvTiling {
  uint32_t quads_per_tap;
  uint32_t quads;
  uint32_t strips;  // Tiles across the outputs of a group.
  uint32_t parts;
  uint32_t quads_per_part;
  bool inputs_in_fours;  // Whether a quad of them is one aligned load.
  bool outputs_in_fours;
  float* partial;  // [parts, pixels, channels], if there are several parts.
};

// The first `count` floats, and then zeros.
__device__ Quad LoadPaddedQuad(const float* from, uint32_t count) {
  Quad quad;
  LODE_UNROLL
  for (uint32_t i = 0; i < 4; ++i) quad.lanes[i] = i < count ? from[i] : 0;
  return quad;
}

template <int kWarps>
class ConvTile {
 public:
  static constexpr int kThreads = kWarps * cuda::kWarpSize;
  static constexpr int kOutputs = kWarps * kOutputsPerWarp;

  // Where a pixel's window starts, and where its result goes.
  struct alignas(16) Pixel {
    int y;
    int x;
    uint32_t input;
    uint32_t output;
  };
  struct Operands {
    Quad inputs[kTilePixels][kQuadsPerStep + 1];  // The spare one spreads the rows over the banks.
    Quad weights[kQuadsPerStep * 4][kOutputs / 4];
  };
  struct Shared {
    Pixel pixels[kTilePixels];
    union {
      Operands operands;
      float sums[kTilePixels * kOutputs];
    };
  };

  __device__ ConvTile(const ConvPass& pass, const ConvTiling& tiling)
      : pass_(pass),
        tiling_(tiling),
        shared_(*cuda::SharedMemory<Shared>()),
        part_(blockIdx.x % tiling.parts),
        first_output_(blockIdx.x / tiling.parts % tiling.strips * kOutputs),
        group_(blockIdx.x / tiling.parts / tiling.strips % pass.groups),
        first_pixel_(blockIdx.x / tiling.parts / tiling.strips / pass.groups * kTilePixels) {}

  __device__ void Run() {
    LocatePixels();
    __syncthreads();
    const uint32_t begin = part_ * tiling_.quads_per_part;
    const uint32_t end = Minimum(begin + tiling_.quads_per_part, tiling_.quads);
    Fetch(begin);
    for (uint32_t next = begin + kQuadsPerStep;; next += kQuadsPerStep) {
      Share();
      __syncthreads();
      if (next < end) Fetch(next);  // The loads arrive while this step multiplies.
      Multiply();
      __syncthreads();
      if (next >= end) break;
    }
    ShareSums();
    __syncthreads();
    if (tiling_.outputs_in_fours) {
      StoreSums<4>();
    } else {
      StoreSums<1>();
    }
  }

 private:
  // In a step, a thread fetches one quad of inputs for every kFetchStride-th pixel, and one quad of
  // weights for one of those inputs.
  static constexpr int kFetchStride = kThreads / kQuadsPerStep;
  static constexpr int kFetches = cuda::DivideUp(kTilePixels, kFetchStride);

  __device__ static uint32_t FetchedQuad() { return threadIdx.x % kQuadsPerStep; }
  __device__ static uint32_t FetchedPixel(int i) {
    return threadIdx.x / kQuadsPerStep + i * kFetchStride;
  }
  __device__ static bool Fetches(int i) {
    return (i + 1) * kFetchStride <= kTilePixels || FetchedPixel(i) < kTilePixels;
  }
  __device__ static uint32_t WeightInput() { return threadIdx.x / kQuadsPerStep % 4; }
  __device__ static uint32_t WeightQuad() { return threadIdx.x / kQuadsPerStep / 4; }
  __device__ static uint32_t OwnPixel(int i) { return threadIdx.x / kWarps + i * cuda::kWarpSize; }
  __device__ static uint32_t OwnQuad(int j) { return threadIdx.x % kWarps + j * kWarps; }

  // Pixels beyond the last repeat it, and are not stored.
  __device__ void LocatePixels() const {
    for (uint32_t i = threadIdx.x; i < kTilePixels; i += kThreads) {
      const uint32_t pixel = Minimum(first_pixel_ + i, pass_.pixels() - 1);
      const uint32_t column = pixel % pass_.x.outputs;
      const uint32_t row = pixel / pass_.x.outputs % pass_.y.outputs;
      const uint32_t image = pixel / pass_.x.outputs / pass_.y.outputs;
      const int y = pass_.y.Origin(row);
      const int x = pass_.x.Origin(column);
      const uint32_t input = image * pass_.input_image_step + y * pass_.y.input_step +
                             x * pass_.x.input_step + group_ * pass_.inputs;
      shared_.pixels[i] = Pixel{y, x, input, pass_.OutputIndex(image, row, column)};
    }
  }

  __device__ void Fetch(uint32_t first_quad) {
    const uint32_t quad = first_quad + FetchedQuad();
    const uint32_t input = quad % tiling_.quads_per_tap * 4;
    const uint32_t j = quad / tiling_.quads_per_tap % pass_.x.taps;
    const uint32_t i = quad / tiling_.quads_per_tap / pass_.x.taps;
    for (Quad& values : inputs_) values = {};
    weights_ = {};
    if (quad >= tiling_.quads) return;

    const int down = static_cast<int>(i) * pass_.y.dilation;
    const int across = static_cast<int>(j) * pass_.x.dilation;
    if (tiling_.inputs_in_fours) {
      FetchInputs<true>(down, across, input);
    } else {
      FetchInputs<false>(down, across, input);
    }
    const uint32_t row = input + WeightInput();
    const uint32_t output = first_output_ + WeightQuad() * 4;
    if (row >= pass_.inputs || output >= pass_.outputs) return;
    const float* from =
        pass_.filter + (i * pass_.y.tap_step + j * pass_.x.tap_step +
                        group_ * pass_.filter_group_step + row * pass_.filter_input_step + output);
    weights_ =
        tiling_.outputs_in_fours ? Quad::Load(from) : LoadPaddedQuad(from, pass_.outputs - output);
  }

  template <bool kWhole>
  __device__ void FetchInputs(int down, int across, uint32_t input) {
    const uint32_t offset = down * pass_.y.input_step + across * pass_.x.input_step + input;
    LODE_UNROLL
    for (int i = 0; i < kFetches; ++i) {
      if (!Fetches(i)) continue;
      const Pixel pixel = shared_.pixels[FetchedPixel(i)];
      if (pass_.y.Holds(pixel.y + down) && pass_.x.Holds(pixel.x + across)) {
        const float* from = pass_.input + (pixel.input + offset);
        inputs_[i] = kWhole ? Quad::Load(from) : LoadPaddedQuad(from, pass_.inputs - input);
      }
    }
  }

  __device__ void Share() const {
    LODE_UNROLL
    for (int i = 0; i < kFetches; ++i) {
      if (Fetches(i)) shared_.operands.inputs[FetchedPixel(i)][FetchedQuad()] = inputs_[i];
    }
    shared_.operands.weights[FetchedQuad() * 4 + WeightInput()][WeightQuad()] = weights_;
  }

  __device__ void Multiply() {
    LODE_UNROLL
    for (int quad = 0; quad < kQuadsPerStep; ++quad) {
      Quad inputs[kOwnPixels];
      LODE_UNROLL
      for (int i = 0; i < kOwnPixels; ++i) inputs[i] = shared_.operands.inputs[OwnPixel(i)][quad];
      LODE_UNROLL
      for (int k = 0; k < 4; ++k) {
        LODE_UNROLL
        for (int j = 0; j < 2; ++j) {
          const Quad weights = shared_.operands.weights[quad * 4 + k][OwnQuad(j)];
          LODE_UNROLL
          for (int i = 0; i < kOwnPixels; ++i) {
            LODE_UNROLL
            for (int lane = 0; lane < 4; ++lane) sums_[i][j][lane] += inputs[i][k] * weights[lane];
          }
        }
      }
    }
  }

  // The sums change hands, so that adjacent threads can store adjacent channels.
  __device__ void ShareSums() const {
    LODE_UNROLL
    for (int i = 0; i < kOwnPixels; ++i) {
      LODE_UNROLL
      for (int j = 0; j < 2; ++j) {
        sums_[i][j].Store(&shared_.sums[OwnPixel(i) * kOutputs + OwnQuad(j) * 4]);
      }
    }
  }

  template <int kLanes>
  __device__ void StoreSums() const {
    const uint32_t packs = Minimum<uint32_t>(pass_.outputs - first_output_, kOutputs) / kLanes;
    const uint32_t pixels = Minimum<uint32_t>(pass_.pixels() - first_pixel_, kTilePixels);
    LODE_UNROLL_BY(1)
    for (uint32_t item = threadIdx.x; item < pixels * packs; item += kThreads) {
      const uint32_t pixel = item / packs;
      const uint32_t output = item % packs * kLanes;
      const uint32_t channel = group_ * pass_.outputs + first_output_ + output;
      const auto sums = cuda::Floats<kLanes>::Load(&shared_.sums[pixel * kOutputs + output]);
      if (tiling_.parts == 1) {
        pass_.Store(sums, shared_.pixels[pixel].output, channel);
      } else {
        const uint32_t row = part_ * pass_.pixels() + first_pixel_ + pixel;
        sums.Store(tiling_.partial + (row * pass_.groups * pass_.outputs + channel));
      }
    }
  }

  const ConvPass& pass_;
  const ConvTiling& tiling_;
  Shared& shared_;
  uint32_t part_;
  uint32_t first_output_;  // Within the group.
  uint32_t group_;
  uint32_t first_pixel_;
  Quad inputs_[kFetches] = {};  // These two are for the next step.
  Quad weights_ = {};
  Quad sums_[kOwnPixels][2] = {};
};

template <int kWarps>
__global__ void TiledConvKernel(ConvPass pass, ConvTiling tiling) {
  ConvTile<kWarps>(pass, tiling).Run();
}

template <int kLanes>
absl::Status AddConvParts(const ConvPass& pass, const ConvTiling& tiling, cuda::Context& gpu) {
  const uint32_t channels = pass.groups * pass.outputs;
  const uint32_t count = pass.pixels() * channels;
  return gpu.ForEach(count / kLanes, [=] __device__(int64_t pack) {
    const auto i = static_cast<uint32_t>(pack * kLanes);
    cuda::Floats<kLanes> sums = {};
    LODE_UNROLL_BY(8)
    for (uint32_t part = 0; part < tiling.parts; ++part) {
      sums += cuda::Floats<kLanes>::Load(tiling.partial + (part * count + i));
    }
    const uint32_t line = i / channels / pass.x.outputs;
    const uint32_t column = i / channels % pass.x.outputs;
    pass.Store(sums, pass.OutputIndex(line / pass.y.outputs, line % pass.y.outputs, column),
               i % channels);
  });
}

template <int kWarps>
absl::Status LaunchConvTiles(const ConvPass& pass, Scratch& scratch, cuda::Context& gpu) {
  using Tile = ConvTile<kWarps>;
  // The multiprocessors of a large GPU. It is a constant so that every GPU adds in the same order.
  constexpr int64_t kEnoughBlocks = 132;
  const int64_t quads_per_tap = cuda::DivideUp(pass.inputs, 4);
  const int64_t quads = quads_per_tap * pass.y.taps * pass.x.taps;
  const int64_t steps = cuda::DivideUp(quads, kQuadsPerStep);
  const int64_t strips = cuda::DivideUp(pass.outputs, Tile::kOutputs);
  const int64_t tiles = cuda::DivideUp(pass.pixels(), kTilePixels) * pass.groups * strips;
  const int64_t steps_per_part = std::max<int64_t>(steps / cuda::DivideUp(kEnoughBlocks, tiles), 1);
  const int64_t parts = cuda::DivideUp(steps, steps_per_part);
  const ConvTiling tiling = {
      .quads_per_tap = static_cast<uint32_t>(quads_per_tap),
      .quads = static_cast<uint32_t>(quads),
      .strips = static_cast<uint32_t>(strips),
      .parts = static_cast<uint32_t>(parts),
      .quads_per_part = static_cast<uint32_t>(steps_per_part * kQuadsPerStep),
      .inputs_in_fours = pass.inputs % 4 == 0 && cuda::Aligned16(pass.input),
      .outputs_in_fours = pass.HasOutputsInFours(pass.outputs),
      .partial = parts > 1 ? scratch.Take<float>(parts * pass.pixels() * pass.groups * pass.outputs)
                           : nullptr};
  LODE_RETURN_IF_ERROR(gpu.Launch(TiledConvKernel<kWarps>,
                                  {tiles * parts, Tile::kThreads, sizeof(typename Tile::Shared)},
                                  pass, tiling));
  if (parts == 1) return absl::OkStatus();
  return tiling.outputs_in_fours ? AddConvParts<4>(pass, tiling, gpu)
                                 : AddConvParts<1>(pass, tiling, gpu);
}

}  // namespace

absl::Status ConvolveInTiles(const ConvPass& pass, Scratch& scratch, cuda::Context& gpu) {
  const int64_t warps = cuda::DivideUp(pass.outputs, kOutputsPerWarp);
  if (warps == 1) return LaunchConvTiles<1>(pass, scratch, gpu);
  if (warps == 2) return LaunchConvTiles<2>(pass, scratch, gpu);
  // The widest tile that leaves the least padding.
  const auto padded = [&](int64_t width) { return cuda::DivideUp(warps, width) * width; };
  if (padded(3) < padded(4)) return LaunchConvTiles<3>(pass, scratch, gpu);
  return padded(4) < padded(8) ? LaunchConvTiles<4>(pass, scratch, gpu)
                               : LaunchConvTiles<8>(pass, scratch, gpu);
}

}  // namespace lode::kernels
