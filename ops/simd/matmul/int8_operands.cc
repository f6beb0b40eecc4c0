// Turns the weights and the inputs of a product into bytes.
#include <cmath>

#include "ops/simd/base/targets.h"
#include "ops/simd/matmul/int8.h"
#include "ops/simd/matmul/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/matmul/int8_operands.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/bytes-inl.h"
#include "ops/simd/base/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

constexpr int kRunLengths = 5;  // 1, 2, 4, 8 and 16 steps.
constexpr int kChunkRows = 4 << (kRunLengths - 1);
constexpr float kMostInHalf = 32767;

HWY_INLINE float LargestLane(Vec v) { return hn::GetLane(hn::MaxOfLanes(kFloats, v)); }

// For each column of a panel, the most that an input of 1 or -1 can make of its weights.
struct Reach {
  HWY_INLINE Reach() : single(Splat(0)), pair(single) {
    for (Vec& run : runs) run = single;
  }

  // A 16-bit sum takes two neighbouring rows from each step of its run.
  HWY_INLINE void Add(const float* chunk) {
    for (int half = 0; half < 2; ++half) {
      Vec sums[kChunkRows / 4];
      for (int step = 0; step < kChunkRows / 4; ++step) {
        const Vec first = Load(chunk + (4 * step + 2 * half) * kLanes);
        const Vec second = Load(chunk + (4 * step + 2 * half + 1) * kLanes);
        single = Larger(single, Larger(hn::Abs(first), hn::Abs(second)));
        pair = hn::Max(pair, hn::Abs(first + second));
        sums[step] = hn::Abs(first) + hn::Abs(second);
      }
      for (int length = 0; length < kRunLengths; ++length) {
        const int count = kChunkRows / 4 >> length;
        for (int i = 0; i < count; ++i) runs[length] = hn::Max(runs[length], sums[i]);
        for (int i = 0; i < count / 2; ++i) sums[i] = sums[2 * i] + sums[2 * i + 1];
      }
    }
  }

  Vec single;
  Vec pair;  // For inputs that are not negative.
  Vec runs[kRunLengths];
};

template <class Visitor>
HWY_INLINE void ForEachChunk(const MatrixView& b, int64_t k, int64_t columns,
                             const Visitor& visit) {
  HWY_ALIGN float chunk[PanelSize(kChunkRows, kLanes)];
  for (int64_t row = 0; row < k; row += kChunkRows) {
    const int64_t rows = std::min<int64_t>(kChunkRows, k - row);
    PackMatrix({b.data + row * b.row_stride, b.row_stride, b.column_stride}, rows, columns, chunk);
    std::fill(chunk + rows * kLanes, std::end(chunk), 0.0F);
    visit(chunk, row, rows);
  }
}

// What 1 stands for in each column. The limits leave room for every weight to be rounded up by a
// half. An infinity or a NaN makes it one too.
HWY_INLINE Vec ChooseUnits(const MatrixView& b, int64_t k, int64_t columns, float highest,
                           float centre) {
  Reach reach;
  ForEachChunk(b, k, columns, [&](const float* chunk, int64_t, int64_t) { reach.Add(chunk); });
  const Vec for_sums = hn::Max(reach.pair / Splat(kMostInHalf / highest - 1),
                               reach.runs[2] / Splat(kMostInHalf / centre - 4));
  return AtLeast(reach.single / Splat(127), hn::Max(for_sums, Splat(1e-37F)));
}

HWY_FLATTEN void PackPanel(const MatrixView& b, int64_t k, int64_t columns, const Int8Packing& how,
                           float* panel) {
  const int highest = std::max(how.highest_input, 1);
  const int centre = (highest + 1) / 2;
  const Vec units = how.exact ? Splat(1) : ChooseUnits(b, k, columns, highest, centre);
  const Vec inverse = Splat(1) / units;
  Reach reach;
  Ints sums = SplatInt(0);
  ForEachChunk(b, k, columns, [&](float* chunk, int64_t first, int64_t rows) {
    for (int64_t row = 0; row < rows; row += 4) {
      Ints word = SplatInt(0);
      LODE_UNROLL for (int i = 0; i < 4; ++i) {
        const Vec weight = Load(chunk + (row + i) * kLanes) * inverse;
        const Ints level = RoundToInts(hn::IfThenElseZero(hn::IsFinite(weight), weight));
        Store(hn::ConvertTo(kFloats, level), chunk + (row + i) * kLanes);
        sums = sums + level;
        word = hn::Or(word, hn::ShiftLeftSame(hn::And(level, SplatInt(0xff)), 8 * i));
      }
      StoreWords(word, panel + (first + row) / 4 * kLanes);
    }
    reach.Add(chunk);
  });
  int run = 0;
  const bool pairs_fit = highest * LargestLane(reach.pair) <= kMostInHalf;
  for (int length = 0; pairs_fit && length < kRunLengths; ++length) {
    if (centre * LargestLane(reach.runs[length]) <= kMostInHalf) run = 1 << length;
  }
  float* trailer = panel + Int8Steps(k) * kLanes;
  Store(how.scales != nullptr ? units * Load(how.scales, columns) : units,
        trailer + kColumnScales * kLanes);
  StoreWords(sums, trailer + kColumnSums * kLanes);
  StoreWords(SplatInt(run << 8 | centre), trailer + kRunAndCentre * kLanes);
}

// Writes whole vectors. Zero is kept exact, and an infinity or a NaN makes the scale NaN.
HWY_INLINE void QuantizeRow(const float* row, int64_t count, uint8_t* bytes, int32_t& zero,
                            float& scale) {
  Vec least = Splat(0);
  Vec most = Splat(0);
  Vec poison = Splat(0);
  ForEachVector(count, [&](int64_t i, int64_t n) {
    const Vec x = Load(row + i, n);
    least = hn::Min(least, x);
    most = hn::Max(most, x);
    poison = hn::Or(poison, x * Splat(0));
  });
  const bool finite = hn::AllFalse(kFloats, hn::IsNaN(poison));
  const float low = finite ? hn::GetLane(hn::MinOfLanes(kFloats, least)) : 0;
  scale = finite ? std::max(LargestLane(most) / 255 - low / 255, 1e-37F) : NAN;
  zero = finite ? hn::GetLane(RoundToInts(Splat(-low / scale))) : 0;
  const Vec inverse = Splat(1 / scale);
  const Vec offset = Splat(static_cast<float>(zero));
  ForEachVector(count, [&](int64_t i, int64_t n) {
    StoreBytes(RoundToInts(Load(row + i, n) * inverse, offset), bytes + i, kLanes);
  });
}

HWY_FLATTEN void QuantizeAndMultiply(const TiledProduct& p) {
  constexpr int64_t kRoom = 96 << 10;
  static_assert(kRoom > 2 * kMaxInt8Depth);
  HWY_ALIGN uint8_t bytes[kRoom];
  int32_t zeros[ByteRows::kMaxRows];
  float scales[ByteRows::kMaxRows];
  const int64_t steps = p.b_panel_stride / kLanes - kInt8TrailerRows;
  const int64_t stride = 4 * SkewedStride(steps);
  const int64_t depth = p.taps.empty() ? 0 : p.depth;
  for (int64_t line = 0; line < p.lines; ++line) {
    for (int64_t row = 0, rows = 0; row < p.rows; row += rows) {
      rows = NextPiece(p.rows - row, std::min(ByteRows::kMaxRows, kRoom / stride));
      if (depth == 0) std::fill_n(bytes, rows * stride, 0);
      for (int64_t r = 0; r < rows; ++r) {
        std::fill_n(bytes + r * stride + depth, 3, 0);
        QuantizeRow(p.a + line * p.a_line_stride + (row + r) * p.a_stride, depth,
                    bytes + r * stride, zeros[r], scales[r]);
      }
      const int64_t offset = line * p.c_line_stride + row * p.c_stride;
      MultiplyBytes({bytes, stride, rows, zeros, scales}, p.b, steps, p.columns,
                    [&](const ProductBand& band) {
                      FinishTile(band.sums, rows, band.stride, p.epilogue,
                                 {p.c, offset + band.column, p.c_stride, band.column, band.width});
                    });
    }
  }
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

void PackInt8Matrix(const MatrixView& b, int64_t k, int64_t n, const Int8Packing& how,
                    float* packed) {
  const int64_t lanes = Lanes();
  for (int64_t column = 0; column < n; column += lanes) {
    Int8Packing own = how;
    if (own.scales != nullptr) own.scales += column;
    LODE_DISPATCH(PackPanel)
    ({b.data + column * b.column_stride, b.row_stride, b.column_stride}, k,
     std::min(lanes, n - column), own, packed + column * PackedRows(k, Precision::kInt8));
  }
}

void MultiplyQuantizing(const TiledProduct& product) {
  LODE_DISPATCH(QuantizeAndMultiply)(product);
}

}  // namespace lode::simd
#endif
