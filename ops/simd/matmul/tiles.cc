#include "ops/simd/matmul/tiles.h"

#include <array>
#include <utility>

#include "ops/simd/base/targets.h"
#include "ops/simd/matmul/int8.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/matmul/tiles.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

constexpr int kMaxRows = kTuned ? 8 : 4;
constexpr int kMaxVectors = kTuned ? 8 : 4;
// The rest of the registers hold one row of B and one value of A.
constexpr int kAccumulators = kTuned ? kRegisters * 3 / 4 : 8;
constexpr int kUsualVectors = !kTuned ? 2 : kRegisters == 32 ? 4 : 3;

// A block of A stays in L2 while every strip of B passes over it.
constexpr int64_t kBlockRows = 96;
constexpr int64_t kPassDepth = 512;
constexpr int64_t kWideColumns = 128;

// The height of the tallest tile of a width. The widest tiles serve only a lone row, which needs
// that many sums under way to hide the latency of a multiply-add.
constexpr int TileRows(int vectors) {
  return vectors > 4 ? 1 : std::min(kMaxRows, kAccumulators / vectors);
}

constexpr bool kHasPairs = HWY_TARGET == HWY_AVX3;

// With kPairs, each lane of `a` and `b` holds two bfloat16, and both products are added.
template <bool kPairs>
HWY_INLINE void AddProducts(Vec& sum, Vec a, Vec b) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (kPairs) {
    // The intrinsic would need a target of its own, and so another copy of this file.
    auto raw = sum.raw;  // With a member as its operand, GCC would keep the tile in memory.
    asm("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
    sum = Vec{raw};
    return;
  }
#endif
  AddProduct(sum, a, b);
}

// Computes `count` tiles, one below the other. `a` and `c_offset` are those of the first row.
template <int kRows, int kVectors, bool kPairs>
HWY_FLATTEN void MultiplyTiles(const TiledProduct& p, const float* a, int64_t c_offset,
                               int64_t column, int64_t count) {
  const float* panels = p.b + column / kLanes * p.b_panel_stride;
  for (; count > 0; --count, a += kRows * p.a_stride, c_offset += kRows * p.c_stride) {
    Vec sums[kRows][kVectors];
    ForEachInTile(sums, [](Vec& x) { x = Splat(0); });
    if (p.columns >= kWideColumns) {
      PrefetchTile<kRows, kVectors>(p.c + c_offset + column, p.c_stride);
      if (p.epilogue.residual != nullptr)
        PrefetchTile<kRows, kVectors>(p.epilogue.residual + c_offset + column, p.c_stride);
    }
    // The tiles of a strip take turns to ask for the panels of the next one.
    const int64_t ahead = (kVectors + count % kVectors) * p.b_panel_stride;
    for (const Tap& tap : p.taps) {
      const float* left = a + tap.a_offset;
      const float* right = panels + tap.b_row * p.b_step;
      for (int64_t k = p.depth; k > 0; --k, left += p.a_step, right += p.b_step) {
        // The shorter side of the tile is the one kept in registers.
        if constexpr (kVectors <= kRows) {
          if (kVectors == kUsualVectors)
            __builtin_prefetch(right + ahead, /*write=*/0, /*locality=*/2);
          Vec b[kVectors];
          LODE_UNROLL for (int v = 0; v < kVectors; ++v) b[v] =
              LoadOnce(right + v * p.b_panel_stride);
          LODE_UNROLL for (int r = 0; r < kRows; ++r) {
            const Vec x = Splat(left[r * p.a_stride]);
            LODE_UNROLL for (int v = 0; v < kVectors; ++v) AddProducts<kPairs>(sums[r][v], x, b[v]);
          }
        } else {
          Vec x[kRows];
          LODE_UNROLL for (int r = 0; r < kRows; ++r) x[r] = Splat(left[r * p.a_stride]);
          LODE_UNROLL for (int v = 0; v < kVectors; ++v) {
            const Vec b = LoadOnce(right + v * p.b_panel_stride);
            LODE_UNROLL for (int r = 0; r < kRows; ++r) AddProducts<kPairs>(sums[r][v], x[r], b);
          }
        }
      }
    }
    StoreTile(sums, p.epilogue, {p.c, c_offset + column, p.c_stride, column, p.columns - column});
  }
}

using TileKernel = decltype(&MultiplyTiles<1, 1, false>);

template <int kRows, int kVectors, bool kPairs>
constexpr TileKernel KernelIfAny() {
  if constexpr (kRows <= TileRows(kVectors)) return MultiplyTiles<kRows, kVectors, kPairs>;
  return nullptr;
}

template <bool kPairs, int... kIndex>
constexpr std::array<TileKernel, sizeof...(kIndex)> ListKernels(
    std::integer_sequence<int, kIndex...>) {
  return {KernelIfAny<kIndex / kMaxVectors + 1, kIndex % kMaxVectors + 1, kPairs>()...};
}

TileKernel KernelFor(int64_t rows, int64_t vectors, bool pairs) {
  constexpr auto kSizes = std::make_integer_sequence<int, kMaxRows * kMaxVectors>();
  static constexpr std::array kKernels = {ListKernels<false>(kSizes),
                                          ListKernels<kHasPairs>(kSizes)};
  return kKernels[pairs][(rows - 1) * kMaxVectors + vectors - 1];
}

// Computes some rows of every line, for one strip of columns whose part of B stays in the cache.
void MultiplyStrip(const TiledProduct& p, int64_t begin, int64_t end, int64_t column, int vectors) {
  const int height = TileRows(vectors);
  const auto rows = static_cast<int>(end - begin);
  const int whole = rows % height == 0 ? rows / height : std::max(rows / height - 1, 0);
  for (int64_t line = 0; line < p.lines; ++line) {
    for (int64_t row = begin; row < end;) {
      const int64_t count = row == begin && whole > 0 ? whole : 1;
      const int64_t tile_rows = NextPiece(end - row, height);
      KernelFor(tile_rows, vectors, p.precision == Precision::kBf16)(
          p, p.a + line * p.a_line_stride + row * p.a_stride,
          line * p.c_line_stride + row * p.c_stride, column, count);
      row += count * tile_rows;
    }
  }
}

void MultiplyBlock(const TiledProduct& p, int64_t begin, int64_t end) {
  // A few rows are best done as one tile, as wide as they allow, so that B is read once.
  int widest = kMaxVectors;
  while (widest > 1 && TileRows(widest) < end - begin) --widest;
  if (widest == 1) widest = kUsualVectors;
  const int64_t vectors = DivideUp(p.columns, kLanes);
  for (int64_t v = 0; v < vectors;) {
    const int64_t width = NextPiece(vectors - v, widest);
    MultiplyStrip(p, begin, end, v * kLanes, static_cast<int>(width));
    v += width;
  }
}

// Splits a long dot product into passes, of several taps or of part of one.
void MultiplyInPasses(const TiledProduct& p, int64_t begin, int64_t end) {
  const int64_t taps = std::ssize(p.taps);
  const int64_t depth = DivideUp(p.depth, DivideUp(p.depth, kPassDepth));
  const int64_t taps_per_pass = depth < p.depth ? 1 : kPassDepth / depth;
  TiledProduct pass = p;
  for (int64_t tap = 0; tap < taps; tap += taps_per_pass) {
    pass.taps = p.taps.subspan(tap, std::min(taps_per_pass, taps - tap));
    for (int64_t k = 0; k < p.depth; k += depth) {
      pass.depth = std::min(depth, p.depth - k);
      pass.a = p.a + k * p.a_step;
      pass.b = p.b + k * p.b_step;
      pass.epilogue = EpilogueOfPass(p.epilogue, tap == 0 && k == 0,
                                     tap + taps_per_pass >= taps && k + depth >= p.depth);
      MultiplyBlock(pass, begin, end);
    }
  }
}

void MultiplyBlocks(const TiledProduct& p) {
  const bool deep = p.depth * std::ssize(p.taps) > kPassDepth;
  for (int64_t begin = 0; begin < p.rows;) {
    const int64_t end = p.rows - begin < kBlockRows * 3 / 2 ? p.rows : begin + kBlockRows;
    if (deep) {
      MultiplyInPasses(p, begin, end);
    } else {
      MultiplyBlock(p, begin, end);
    }
    begin = end;
  }
}

int64_t CountLanes() { return kLanes; }

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

int64_t Lanes() { return LODE_DISPATCH(CountLanes)(); }

void Multiply(const TiledProduct& product) {
  switch (product.precision) {
    case Precision::kFp32:
      return LODE_DISPATCH(MultiplyBlocks)(product);
    case Precision::kBf16:
      return MultiplyRounding(product);
    case Precision::kInt8:
      return MultiplyQuantizing(product);
  }
}

void MultiplyPairs(const TiledProduct& product) { LODE_DISPATCH(MultiplyBlocks)(product); }

void TiledProduct::KeepRows(int64_t begin, int64_t end) {
  rows = end - begin;
  a += begin * a_stride;
  AdvanceOutput(begin * c_stride);
}

void TiledProduct::KeepColumns(int64_t begin, int64_t end) {
  columns = end - begin;
  if (begin == 0) return;
  b += begin / Lanes() * b_panel_stride;
  AdvanceOutput(begin);
  if (epilogue.bias != nullptr) epilogue.bias += begin;
}

void TiledProduct::KeepDepth(int64_t begin, int64_t end) {
  epilogue = EpilogueOfPass(epilogue, begin == 0, end == depth);
  depth = end - begin;
  a += begin * a_step;
  b += begin * b_step;
}

void TiledProduct::GatherTransposedA(float* room, int64_t step) {
  for (int64_t k = 0; k < depth; ++k) std::copy_n(a + k * a_step, rows, room + k * step);
  a = room;
  a_step = step;
}

Epilogue EpilogueOfPass(const Epilogue& whole, bool first, bool last) {
  Epilogue pass = last ? whole : Epilogue{};
  pass.accumulate = whole.accumulate || !first;
  return pass;
}

}  // namespace lode::simd
#endif
