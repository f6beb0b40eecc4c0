#include "ops/simd/matmul/sparse_gemm.h"

#include <bit>

#include "ops/simd/arrays/transpose.h"
#include "ops/simd/base/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/matmul/sparse_gemm.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// A strip of B has at least as many vectors as hide the latency of a multiply-add, and fits L1.
constexpr int kStripVectors = kLanes == 16 ? 7 : 10;
constexpr int64_t kRowsAhead = 2;

// A strip is packed as panels that are one cache line wide. If a row's lines were adjacent, Zen 2
// would load them a quarter more slowly.
constexpr int64_t PlaceInStrip(int64_t k, int64_t column) {
  return (column & -kLine) * kSparseBlockDepth + k * kLine + (column & (kLine - 1));
}

// Bit k says that a[k] is not zero.
HWY_INLINE uint64_t MaskOfRow(const float* a, int64_t depth) {
  uint64_t mask = 0;
  ForEachVector(depth, [&](int64_t k, int64_t n) {
    uint8_t bytes[8] = {};
    hn::StoreMaskBits(kFloats, hn::Not(Load(a + k, n) == Splat(0)), bytes);
    mask |= uint64_t{bytes[0]} << k | uint64_t{bytes[1]} << 8 << k;
  });
  return mask;
}

// The same for each row of a block whose columns are contiguous, with a row in each lane.
HWY_INLINE void MasksOfTransposed(const TiledProduct& block, uint64_t* masks) {
  constexpr int64_t kHalf = kSparseBlockDepth / 2;
  ForEachVector(block.rows, [&](int64_t row, int64_t n) {
    int32_t halves[2][kLanes];
    for (int64_t half = 0; half < 2; ++half) {
      auto bits = hn::Zero(kInts);
      for (int64_t k = std::min(block.depth, (half + 1) * kHalf); k-- > half * kHalf;) {
        const auto set = hn::Not(Load(block.a + k * block.a_step + row, n) == Splat(0));
        bits = hn::ShiftLeft<1>(bits) - hn::VecFromMask(kInts, hn::RebindMask(kInts, set));
      }
      hn::StoreU(bits, kInts, halves[half]);
    }
    for (int64_t i = 0; i < n; ++i) {
      masks[row + i] = uint64_t{static_cast<uint32_t>(halves[1][i])} << kHalf |
                       static_cast<uint32_t>(halves[0][i]);
    }
  });
}

// Pads the last vector of each row with zeros. Returns whether all of the strip is finite.
HWY_INLINE bool PackStrip(const TiledProduct& p, const MatrixView& b, float* strip) {
  if (b.column_stride == 1) {
    for (int64_t k = 0; k < p.depth; ++k) {
      ForEachVector(p.columns, [&](int64_t i, int64_t n) {
        const float* from = p.b + k * b.row_stride + i / kLanes * p.b_panel_stride;
        __builtin_prefetch(from + 4 * kRowsAhead * b.row_stride);
        Store(Load(from, n), strip + PlaceInStrip(k, i));
      });
    }
  } else {
    for (int64_t i = 0; i < p.columns; i += kLine) {
      const int64_t width = std::min<int64_t>(kLine, p.columns - i);
      float* panel = strip + PlaceInStrip(0, i);
      if (width % kLanes != 0) std::fill_n(panel, p.depth * kLine, 0.0F);
      Transpose(p.b + i * b.column_stride, width, p.depth, b.column_stride, panel, kLine);
    }
  }
  auto finite = hn::IsFinite(Splat(0));
  for (int64_t i = 0; i < p.columns; i += kLanes) {
    const float* vectors = strip + PlaceInStrip(0, i);
    for (int64_t k = 0; k < p.depth; ++k)
      finite = hn::And(finite, hn::IsFinite(Load(vectors + k * kLine)));
  }
  return hn::AllTrue(kFloats, finite);
}

// Takes the elements of A that are in their row's mask or in `always`.
template <int kVectors>
HWY_NOINLINE HWY_FLATTEN void MultiplyMaskedRows(const TiledProduct& p, const uint64_t* masks,
                                                 uint64_t always) {
  if constexpr (kVectors > 1) {
    if (p.columns <= (kVectors - 1) * kLanes)
      return MultiplyMaskedRows<kVectors - 1>(p, masks, always);
  }
  // Most passes only add to the output, and are too short to ask the epilogue about each row.
  const bool adds = p.epilogue.accumulate && OnlyStoresOrAdds(p.epilogue);
  const int64_t last_lanes = p.columns - (kVectors - 1) * kLanes;
  const float* a = p.a;
  float* c = p.c;
  for (int64_t row = 0; row < p.rows; ++row, a += p.a_stride, c += p.c_stride) {
    PrefetchTile<1, kVectors>(c + kRowsAhead * p.c_stride, 0);
    uint64_t mask = masks[row] | always;
    if (mask == 0 && adds) continue;
    Vec sums[1][kVectors];
    ForEachInTile(sums, [](Vec& x) { x = Splat(0); });
    for (; mask != 0; mask &= mask - 1) {
      const int64_t k = std::countr_zero(mask);
      const Vec x = Splat(a[k * p.a_step]);
      const float* b = p.b + PlaceInStrip(k, 0);
      KeepInRegister(b);
      LODE_UNROLL for (int v = 0; v < kVectors; ++v)
          AddProduct(sums[0][v], x, Load(b + PlaceInStrip(0, v * kLanes)));
    }
    if (adds) {
      ForEachInTile(sums, c, 0, last_lanes,
                    [](Vec& x, float* at, int64_t n) { Store(x + Load(at, n), at, n); });
    } else {
      StoreTile(sums, p.epilogue, {p.c, row * p.c_stride, p.c_stride, 0, p.columns});
    }
  }
}

HWY_FLATTEN void MultiplyMaskedBlock(const TiledProduct& block, const MatrixView& b) {
  uint64_t masks[kSparseBlockRows];
  if (block.a_step != 1) {
    MasksOfTransposed(block, masks);
  } else {
    for (int64_t row = 0; row < block.rows; ++row) {
      const float* a = block.a + row * block.a_stride;
      PrefetchTile<1, kSparseBlockDepth / kLanes>(a + 4 * kRowsAhead * block.a_stride, 0);
      masks[row] = MaskOfRow(a, block.depth);
    }
  }
  alignas(64) float packed[PlaceInStrip(0, RoundUp(kStripVectors * kLanes, kLine))];
  const int64_t vectors = DivideUp(block.columns, kLanes);
  const int64_t strips = DivideUp(vectors, kStripVectors);
  for (int64_t i = 0; i < strips; ++i) {
    const int64_t begin = vectors * i / strips * kLanes;
    const int64_t end = vectors * (i + 1) / strips * kLanes;
    TiledProduct strip = block;
    strip.KeepColumns(begin, std::min(end, block.columns));
    const bool finite = PackStrip(strip, b, packed);
    strip.b = packed;
    MultiplyMaskedRows<kStripVectors>(strip, masks,
                                      finite ? 0 : ~uint64_t{0} >> (64 - strip.depth));
  }
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

double ShareToSkip(const GemmShape& shape, const MatrixView& a) {
  constexpr int64_t kLeastSize = 64;
  constexpr int64_t kSamples = 256;
  constexpr int64_t kEnoughZeros = kSamples * 3 / 10;
  if (std::min({shape.m, shape.k, shape.n}) < kLeastSize) return 0;
  int64_t zeros = 0;
  for (int64_t i = 0; i < kSamples; ++i) {
    // Rows evenly spaced, and columns in a scattered order.
    const int64_t row = i * shape.m / kSamples;
    const int64_t column = i * 97 % kSamples * shape.k / kSamples;
    zeros += a.data[row * a.row_stride + column * a.column_stride] == 0;
  }
  return zeros >= kEnoughZeros ? static_cast<double>(zeros) / kSamples : 0;
}

void MultiplySparse(const TiledProduct& product, const MatrixView& b, float* room) {
  for (int64_t row = 0, rows = 0; row < product.rows; row += rows) {
    rows = NextPiece(product.rows - row, kSparseBlockRows);
    for (int64_t k = 0; k < product.depth; k += kSparseBlockDepth) {
      TiledProduct block = product;
      block.KeepRows(row, row + rows);
      block.KeepDepth(k, std::min(k + kSparseBlockDepth, product.depth));
      if (block.a_step != 1) block.GatherTransposedA(room, SkewedStride(kSparseBlockRows));
      LODE_DISPATCH(MultiplyMaskedBlock)(block, b);
    }
  }
}

}  // namespace lode::simd
#endif
