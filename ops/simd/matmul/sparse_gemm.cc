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

// Copies rows of `width` floats, padded with zeros. Returns whether all are finite.
HWY_INLINE bool PackStrip(const MatrixView& b, int64_t panel_stride, int64_t depth, int64_t columns,
                          int64_t width, float* strip) {
  for (int64_t k = 0; k < depth; ++k) {
    float* row = strip + k * width;
    Store(Splat(0), row + width - kLanes);
    if (b.column_stride != 1) continue;
    const float* from = b.data + k * b.row_stride;
    ForEachVector(columns, [&](int64_t i, int64_t n) {
      Store(Load(from + i / kLanes * panel_stride, n), row + i);
    });
  }
  if (b.column_stride != 1) Transpose(b.data, columns, depth, b.column_stride, strip, width);
  auto finite = hn::IsFinite(Splat(0));
  for (int64_t i = 0; i < depth * width; i += kLanes)
    finite = hn::And(finite, hn::IsFinite(Load(strip + i)));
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
  for (int64_t row = 0; row < p.rows; ++row) {
    const float* a = p.a + row * p.a_stride;
    Vec sums[1][kVectors];
    ForEachInTile(sums, [](Vec& x) { x = Splat(0); });
    for (uint64_t mask = masks[row] | always; mask != 0; mask &= mask - 1) {
      const int64_t k = std::countr_zero(mask);
      const Vec x = Splat(a[k]);
      const float* b = p.b + k * kVectors * kLanes;
      KeepInRegister(b);
      LODE_UNROLL for (int v = 0; v < kVectors; ++v)
          AddProduct(sums[0][v], x, Load(b + v * kLanes));
    }
    StoreTile(sums, p.epilogue, {p.c, row * p.c_stride, p.c_stride, 0, p.columns});
  }
}

// For a block of A, whose rows are dense.
HWY_FLATTEN void MultiplyMaskedBlock(const TiledProduct& block, const MatrixView& b) {
  uint64_t masks[kSparseBlockRows];
  for (int64_t row = 0; row < block.rows; ++row)
    masks[row] = MaskOfRow(block.a + row * block.a_stride, block.depth);
  HWY_ALIGN float packed[kSparseBlockDepth * kStripVectors * kLanes];
  const int64_t vectors = DivideUp(block.columns, kLanes);
  const int64_t strips = DivideUp(vectors, kStripVectors);
  for (int64_t i = 0; i < strips; ++i) {
    const int64_t begin = vectors * i / strips * kLanes;
    const int64_t end = vectors * (i + 1) / strips * kLanes;
    TiledProduct strip = block;
    strip.KeepColumns(begin, std::min(end, block.columns));
    const bool finite = PackStrip({strip.b, b.row_stride, b.column_stride}, strip.b_panel_stride,
                                  strip.depth, strip.columns, end - begin, packed);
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

bool SparseProductPays(const GemmShape& shape, const MatrixView& a) {
  constexpr int64_t kLeastSize = 64;
  constexpr int64_t kSamples = 256;
  constexpr int64_t kEnoughZeros = kSamples * 3 / 8;
  if (std::min({shape.m, shape.k, shape.n}) < kLeastSize) return false;
  int64_t zeros = 0;
  for (int64_t i = 0; i < kSamples; ++i) {
    // Rows evenly spaced, and columns in a scattered order.
    const int64_t row = i * shape.m / kSamples;
    const int64_t column = i * 97 % kSamples * shape.k / kSamples;
    zeros += a.data[row * a.row_stride + column * a.column_stride] == 0;
  }
  return zeros >= kEnoughZeros;
}

void MultiplySparse(const TiledProduct& product, const MatrixView& b, float* room) {
  for (int64_t row = 0, rows = 0; row < product.rows; row += rows) {
    rows = NextPiece(product.rows - row, kSparseBlockRows);
    for (int64_t k = 0; k < product.depth; k += kSparseBlockDepth) {
      TiledProduct block = product;
      block.KeepRows(row, row + rows);
      block.KeepDepth(k, std::min(k + kSparseBlockDepth, product.depth));
      if (block.a_step != 1) {
        Transpose(block.a, block.depth, rows, block.a_step, room, kSparseBlockDepth);
        block.a = room;
        block.a_stride = kSparseBlockDepth;
      }
      LODE_DISPATCH(MultiplyMaskedBlock)(block, b);
    }
  }
}

}  // namespace lode::simd
#endif
