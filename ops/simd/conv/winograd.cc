#include "ops/simd/conv/winograd.h"

#include <limits>

#include "framework/base/parallel.h"
#include "ops/simd/base/targets.h"
#include "ops/simd/matmul/gemm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/conv/winograd.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

constexpr int kTile = 4;   // The side of a tile of outputs,
constexpr int kPatch = 6;  // and of the patch of inputs under it.
constexpr int kPlanes = kPatch * kPatch;
// Transformed together: enough to reuse the weights, and few enough to stay in L2.
constexpr int64_t kBlockTiles = 24;

// The polynomials are evaluated at 0, a, -a, b, -b and infinity. These points lose far less
// precision than the usual 1 and 2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kAA = kA * kA;
constexpr float kBB = kB * kB;

HWY_INLINE Vec Plus(Vec x, float factor, Vec y) { return hn::MulAdd(Splat(factor), y, x); }

// The three transforms in one dimension. Each is applied down the columns, then along the rows.
template <class Read, class Write>
HWY_INLINE void TransformWeights(const Read& read, const Write& write) {
  const auto at = [&](float point, float other_squared) {
    const float square = point * point;
    return Plus(Plus(read(0), point, read(1)), square, read(2)) /
           Splat(2 * square * (square - other_squared));
  };
  write(0, read(0) / Splat(kAA * kBB));
  write(1, at(kA, kBB));
  write(2, at(-kA, kBB));
  write(3, at(kB, kAA));
  write(4, at(-kB, kAA));
  write(5, read(2));
}

template <class Read, class Write>
HWY_INLINE void TransformInputs(const Read& read, const Write& write) {
  const Vec d1 = read(1);
  const Vec d2 = read(2);
  const Vec d3 = read(3);
  const Vec d4 = read(4);
  write(0, Plus(Plus(d4, kAA * kBB, read(0)), -kAA - kBB, d2));
  const Vec even_a = Plus(d4, -kBB, d2);
  const Vec odd_a = Plus(d3, -kBB, d1);
  write(1, Plus(even_a, kA, odd_a));
  write(2, Plus(even_a, -kA, odd_a));
  const Vec even_b = Plus(d4, -kAA, d2);
  const Vec odd_b = Plus(d3, -kAA, d1);
  write(3, Plus(even_b, kB, odd_b));
  write(4, Plus(even_b, -kB, odd_b));
  write(5, Plus(Plus(read(5), kAA * kBB, d1), -kAA - kBB, d3));
}

template <class Read, class Write>
HWY_INLINE void TransformSums(const Read& read, const Write& write) {
  const Vec even_a = read(1) + read(2);
  const Vec odd_a = read(1) - read(2);
  const Vec even_b = read(3) + read(4);
  const Vec odd_b = read(3) - read(4);
  write(0, read(0) + even_a + even_b);
  write(1, Plus(odd_a * Splat(kA), kB, odd_b));
  write(2, Plus(even_a * Splat(kAA), kBB, even_b));
  write(3, Plus(Plus(read(5), kA * kAA, odd_a), kB * kBB, odd_b));
}

struct TileOrigin {
  int64_t image;
  int64_t y;
  int64_t x;
};

// Scatters a tile's transformed patch to one row of each plane. `zeros` stands in for padding.
HWY_NOINLINE HWY_FLATTEN void TransformPatch(const ConvCall& call, TileOrigin tile,
                                             const float* zeros, float* planes,
                                             int64_t plane_size) {
  const ImageSizes& s = call.sizes;
  const int64_t channels = call.filter.in_channels;
  const float* pixels[kPatch][kPatch];
  for (int i = 0; i < kPatch; ++i) {
    const int64_t y = tile.y + i - call.filter.y.padding;
    const int64_t row = (tile.image * s.in_height + y) * s.in_width;
    for (int j = 0; j < kPatch; ++j) {
      const int64_t x = tile.x + j - call.filter.x.padding;
      const bool inside = y >= 0 && y < s.in_height && x >= 0 && x < s.in_width;
      pixels[i][j] = inside ? call.in + (row + x) * channels : zeros;
    }
  }
  ForEachVector(channels, [&](int64_t c, int64_t n) {
    Vec half[kPatch][kPatch];
    for (int j = 0; j < kPatch; ++j) {
      TransformInputs([&](int i) { return Load(pixels[i][j] + c, n); },
                      [&](int i, Vec v) { half[i][j] = v; });
    }
    float* to = planes + c;
    for (const auto& row : half) {
      TransformInputs([&](int j) { return row[j]; },
                      [&](int j, Vec v) { Store(v, to + j * plane_size); });
      to += kPatch * plane_size;
    }
  });
}

// Every output of a tile carries the rounding error of the tile's largest terms. That is accepted
// while those add up to at most this many times the smallest pixel of the output, or times 1.
constexpr float kMaxContrast = 1024;

// The size of the tile's smallest pixel, which is that of its largest channel.
HWY_NOINLINE HWY_FLATTEN float SmallestPixel(const Vec (&half)[kTile][kPatch], int64_t height,
                                             int64_t width) {
  float smallest = std::numeric_limits<float>::max() / kMaxContrast;
  for (int64_t i = 0; i < height; ++i) {
    TransformSums([&](int j) { return half[i][j]; },
                  [&](int j, Vec v) {
                    const float size = hn::GetLane(hn::MaxOfLanes(kFloats, hn::Abs(v)));
                    if (j < width) smallest = std::min(smallest, size);
                  });
  }
  return smallest;
}

// Stores a vector of channels of a tile, unless it would be imprecise. Returns whether it did.
HWY_NOINLINE HWY_FLATTEN bool FinishChannels(const ConvCall& call, TileOrigin tile, int64_t channel,
                                             const float* planes, int64_t plane_size) {
  Vec half[kTile][kPatch];
  Vec total = Splat(0);
  for (int j = 0; j < kPatch; ++j, planes += plane_size) {
    TransformSums([&](int i) { return Load(planes + i * (kPatch * plane_size)); },
                  [&](int i, Vec v) { half[i][j] = v; });
    total = total + ((hn::Abs(half[0][j]) + hn::Abs(half[1][j])) +
                     (hn::Abs(half[2][j]) + hn::Abs(half[3][j])));
  }
  const ImageSizes& s = call.sizes;
  const int64_t stride = call.out.pixel_stride;
  const int64_t height = std::min<int64_t>(kTile, s.out_height - tile.y);
  const int64_t width = std::min<int64_t>(kTile, s.out_width - tile.x);
  const auto suits = [&](float size) {  // False for a NaN or an infinity.
    return hn::AllTrue(kFloats, total <= Splat(kMaxContrast * size));
  };
  if (!suits(1) && !suits(SmallestPixel(half, height, width))) return false;
  for (int64_t i = 0; i < height; ++i) {
    const int64_t pixel = (tile.image * s.out_height + tile.y + i) * s.out_width + tile.x;
    const TilePlace place{call.out.data, pixel * stride + channel, stride, channel,
                          call.filter.out_channels - channel};
    const auto read = [&](int j) { return half[i][j]; };
    if (width == kTile) {
      Vec row[kTile][1];
      TransformSums(read, [&](int j, Vec v) { row[j][0] = v; });
      StoreTile(row, call.epilogue, place);
    } else {
      HWY_ALIGN float row[kTile * kLanes];
      TransformSums(read, [&](int j, Vec v) { Store(v, row + j * kLanes); });
      FinishTile(row, width, kLanes, call.epilogue, TilePlace(place));
    }
  }
  return true;
}

// Works on blocks of tiles. Each of the 36 planes of a block is one product, with a row per tile.
class BlockConv {
 public:
  BlockConv(const ConvCall& call, const float* packed, int64_t tasks, Scratch& scratch)
      : call_(call),
        packed_(packed),
        direct_(call, tasks, scratch),
        zeros_(scratch.Take<float>(in_width_)),
        memory_(scratch.Take<float>(tasks * kPlanes * (in_plane_ + out_plane_))) {
    std::fill_n(zeros_, in_width_, 0.0F);
  }

  int64_t tiles() const { return call_.sizes.batch * down_ * across_; }

  void Compute(int64_t task, int64_t begin, int64_t end) const {
    float* inputs = memory_ + task * kPlanes * (in_plane_ + out_plane_);
    float* sums = inputs + kPlanes * in_plane_;
    while (begin < end) {
      const int64_t count = NextPiece(end - begin, kBlockTiles);
      for (int64_t i = 0; i < count; ++i) {
        TransformPatch(call_, Origin(begin + i), zeros_, inputs + i * in_width_, in_plane_);
      }
      MultiplyPlanes(inputs, count, sums);
      for (int64_t i = 0; i < count; ++i) Finish(task, Origin(begin + i), sums + i * out_width_);
      begin += count;
    }
  }

 private:
  TileOrigin Origin(int64_t tile) const {
    const int64_t row = tile / across_;
    return {row / down_, row % down_ * kTile, tile % across_ * kTile};
  }

  void MultiplyPlanes(const float* inputs, int64_t count, float* sums) const {
    const int64_t depth = call_.filter.in_channels;
    TiledProduct p{.rows = count,
                   .columns = out_width_,
                   .depth = depth,
                   .a = inputs,
                   .a_stride = in_width_,
                   .c = sums,
                   .c_stride = out_width_};
    p.SetPacked(packed_, depth);
    for (int plane = 0; plane < kPlanes; ++plane) {
      Multiply(p);
      p.a += in_plane_;
      p.b += out_width_ / kLanes * p.b_panel_stride;
      p.c += out_plane_;
    }
  }

  void Finish(int64_t task, TileOrigin tile, const float* sums) const {
    const int64_t channels = call_.filter.out_channels;
    for (int64_t c = 0; c < channels; c += kLanes) {
      if (FinishChannels(call_, tile, c, sums + c, out_plane_)) continue;
      direct_.Compute(task, call_.BandOf(tile.image, {tile.y, tile.y + kTile}),
                      {tile.x, tile.x + kTile}, {c, std::min(c + kLanes, channels)});
    }
  }

  const ConvCall& call_;
  const float* packed_;
  DirectConv direct_;
  int64_t down_ = DivideUp(call_.sizes.out_height, kTile);
  int64_t across_ = DivideUp(call_.sizes.out_width, kTile);
  int64_t in_width_ = RoundUp(call_.filter.in_channels, kLanes);
  int64_t out_width_ = RoundUp(call_.filter.out_channels, kLanes);

  int64_t in_plane_ = SkewedStride(kBlockTiles * in_width_);
  int64_t out_plane_ = SkewedStride(kBlockTiles * out_width_);
  float* zeros_;
  float* memory_;
};

void ComputeBlocks(const ConvCall& call, const float* packed, int64_t tasks, Scratch& scratch) {
  const BlockConv conv(call, packed, tasks, scratch);
  ParallelFor(tasks, [&](int64_t task) {
    conv.Compute(task, conv.tiles() * task / tasks, conv.tiles() * (task + 1) / tasks);
  });
}

void PackPlanes(const ConvFilter& f, const float* weights, float* packed) {
  const int64_t plane_size = PackedMatrixSize(f.in_channels, f.out_channels);
  const int64_t filter_size = f.in_channels * 9;
  for (int64_t first = 0; first < f.out_channels; first += kLanes) {
    for (int64_t input = 0; input < f.in_channels; ++input) {
      float g[9][kLanes] = {};
      for (int64_t c = 0; c < std::min(kLanes, f.out_channels - first); ++c) {
        for (int i = 0; i < 9; ++i) g[i][c] = weights[(first + c) * filter_size + input * 9 + i];
      }
      Vec half[kPatch][3];
      for (int j = 0; j < 3; ++j) {
        TransformWeights([&](int i) { return Load(g[3 * i + j]); },
                         [&](int i, Vec v) { half[i][j] = v; });
      }
      float* to = packed + first / kLanes * PanelSize(f.in_channels, kLanes) + input * kLanes;
      for (const auto& row : half) {
        TransformWeights([&](int j) { return row[j]; },
                         [&](int j, Vec v) { Store(v, to + j * plane_size); });
        to += kPatch * plane_size;
      }
    }
  }
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

bool WinogradSuits(const ConvFilter& f) {
  const auto suits = [](const ConvAxis& a) {
    return a.size == 3 && a.stride == 1 && a.dilation == 1;
  };
  return !f.transposed && f.groups == 1 && suits(f.y) && suits(f.x) && f.in_channels >= 12 &&
         f.out_channels >= 8 && f.in_channels * f.out_channels <= int64_t{256} * 256;
}

bool WinogradSuits(const ImageSizes& s) {
  return s.out_height >= 3 && s.out_width >= 3 && s.batch * s.out_height * s.out_width >= 48;
}

int64_t PackedWinogradSize(const ConvFilter& filter) {
  return HWY_STATIC_DISPATCH(kPlanes) * PackedMatrixSize(filter.in_channels, filter.out_channels);
}

void PackWinograd(const ConvFilter& filter, const float* weights, float* packed) {
  LODE_DISPATCH(PackPlanes)(filter, weights, packed);
}

void WinogradConv(const ConvCall& call, const float* packed, int64_t tasks, Scratch& scratch) {
  LODE_DISPATCH(ComputeBlocks)(call, packed, tasks, scratch);
}

}  // namespace lode::simd
#endif
