#include "ops/simd/arrays/elementwise.h"

#include <cmath>

#include "framework/base/parallel.h"
#include "ops/simd/base/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/arrays/elementwise.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

HWY_FLATTEN void CombineBlock(Arithmetic op, Operand a, Operand b, float* out, int64_t rows,
                              int64_t columns) {
  const auto apply = [&](const auto& function) {
    for (; rows > 0; --rows, a.data += a.row_stride, b.data += b.row_stride, out += columns) {
      const Vec first_a = Splat(*a.data);
      const Vec first_b = Splat(*b.data);
      ForEachVector(columns, [&](int64_t i, int64_t n) {
        Store(function(a.scalar ? first_a : Load(a.data + i, n),
                       b.scalar ? first_b : Load(b.data + i, n)),
              out + i, n);
      });
    }
  };
  switch (op) {
    case Arithmetic::kAdd:
      return apply([](Vec x, Vec y) { return x + y; });
    case Arithmetic::kSubtract:
      return apply([](Vec x, Vec y) { return x - y; });
    case Arithmetic::kMultiply:
      return apply([](Vec x, Vec y) { return x * y; });
    case Arithmetic::kDivide:
      return apply([](Vec x, Vec y) { return x / y; });
    case Arithmetic::kMaximum:
      return apply([](Vec x, Vec y) { return Larger(x, y); });
    case Arithmetic::kMinimum:
      return apply([](Vec x, Vec y) { return Smaller(x, y); });
    case Arithmetic::kScaleNegative:
      return apply([](Vec x, Vec y) { return hn::IfThenElse(x < Splat(0), x * y, x); });
    case Arithmetic::kChain:
      return apply([](Vec x, Vec y) { return hn::IfThenZeroElse(y == Splat(0), x * y); });
  }
}

HWY_INLINE Vec Affine(Vec x, const float* scale, const float* shift, int64_t i, int64_t n) {
  if (scale != nullptr) x = x * Load(scale + i, n);
  return shift != nullptr ? x + Load(shift + i, n) : x;
}

HWY_FLATTEN void ScalePixels(const float* in, ChannelAffine affine, float* out, int64_t pixels,
                             int64_t channels) {
  for (; pixels > 0; --pixels, in += channels, out += channels) {
    ForEachVector(channels, [&](int64_t i, int64_t n) {
      const Vec centred = Load(in + i, n) + Load(affine.offset + i, n);
      Store(centred * Load(affine.scale + i, n) + Load(affine.shift + i, n), out + i, n);
    });
  }
}

// Elements are measured from the first of their row. Otherwise the rounding of a large mean would
// be all that is left of a row whose elements are nearly equal.
HWY_INLINE void NormalizeBand(const float* in, float* out, int64_t first, int64_t rows,
                              int64_t columns, const LayerNormOptions& options) {
  in += first * columns;
  out += first * columns;
  const int64_t rest = columns % kLanes;
  const int64_t whole = columns - rest;
  Vec ends[kMaxBandRows];
  float pivots[kMaxBandRows];
  float means[kMaxBandRows];
  float variances[kMaxBandRows];
  float factors[kMaxBandRows];
  for (int64_t r = 0; r < rows; ++r) {
    const float* x = in + r * columns;
    pivots[r] = columns > 0 ? x[0] : 0;
    const Vec pivot = Splat(pivots[r]);
    Vec sum =
        rest > 0 ? hn::IfThenElseZero(FirstLanes(rest), Load(x + whole, rest) - pivot) : Splat(0);
    ends[r] = sum;
    for (int64_t i = 0; i < whole; i += kLanes) sum = sum + (Load(x + i) - pivot);
    means[r] = SumOfLanes(sum) / static_cast<float>(columns);
  }
  for (int64_t r = 0; r < rows; ++r) {
    const Vec pivot = Splat(pivots[r]);
    const Vec mean = Splat(means[r]);
    ends[r] = hn::IfThenElseZero(FirstLanes(rest), ends[r] - mean);
    Vec squares = ends[r] * ends[r];
    for (int64_t i = 0; i < whole; i += kLanes) {
      const Vec deviation = Load(in + r * columns + i) - pivot - mean;
      AddProduct(squares, deviation, deviation);
    }
    variances[r] = SumOfLanes(squares) / static_cast<float>(columns);
  }
  for (int64_t r = 0; r < rows; ++r) factors[r] = 1 / std::sqrt(variances[r] + options.epsilon);
  const float* scale = options.scale;
  const float* shift = options.shift;
  for (int64_t r = 0; r < rows; ++r) {
    const Vec pivot = Splat(pivots[r]);
    const Vec mean = Splat(means[r]);
    const Vec factor = Splat(factors[r]);
    for (int64_t i = 0; i < whole; i += kLanes) {
      const Vec normalized = (Load(in + r * columns + i) - pivot - mean) * factor;
      Store(Affine(normalized, scale, shift, i, kLanes), out + r * columns + i);
    }
  }
  for (int64_t r = 0; rest > 0 && r < rows; ++r) {
    Store(Affine(ends[r] * Splat(factors[r]), scale, shift, whole, rest), out + r * columns + whole,
          rest);
  }
  for (int64_t r = 0; options.means != nullptr && r < rows; ++r) {
    options.means[first + r] = pivots[r] + means[r];
  }
  if (options.variances != nullptr) std::copy_n(variances, rows, options.variances + first);
}

HWY_FLATTEN void NormalizeRows(const float* in, float* out, int64_t begin, int64_t end,
                               int64_t columns, const LayerNormOptions& options) {
  ForEachBand(end - begin, columns, [&](int64_t first, int64_t count) {
    NormalizeBand(in, out, begin + first, count, columns, options);
  });
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

namespace {

// An activation follows each piece of this many floats, while it is still in L1.
constexpr int64_t kPiece = 2048;

Operand From(Operand x, int64_t row, int64_t column) {
  x.data += row * x.row_stride + (x.scalar ? 0 : column);
  return x;
}

}  // namespace

void CombineRows(Arithmetic op, Operand a, Operand b, float* out, int64_t rows, int64_t columns,
                 const Activation& activation) {
  if (columns == 0) return;
  if (activation.kind == Activation::Kind::kIdentity) {
    return LODE_DISPATCH(CombineBlock)(op, a, b, out, rows, columns);
  }
  const int64_t band = std::max<int64_t>(kPiece / columns, 1);
  for (int64_t r = 0; r < rows; r += band) {
    for (int64_t c = 0; c < columns; c += kPiece) {
      const int64_t height = std::min(band, rows - r);
      const int64_t width = std::min(kPiece, columns - c);
      float* to = out + r * columns + c;
      LODE_DISPATCH(CombineBlock)(op, From(a, r, c), From(b, r, c), to, height, width);
      Activate(activation, to, to, height * width);
    }
  }
}

void Combine(Arithmetic op, Operand a, Operand b, float* out, int64_t count,
             const Activation& activation) {
  ParallelRanges(count, 1, [&](int64_t begin, int64_t end) {
    CombineRows(op, From(a, 0, begin), From(b, 0, begin), out + begin, 1, end - begin, activation);
  });
}

void ScaleChannels(const float* in, const ChannelAffine& affine, float* out, int64_t pixels,
                   int64_t channels, const Activation& activation) {
  if (channels == 0) return;
  ParallelRanges(pixels, channels, [&](int64_t pixel, int64_t end) {
    while (pixel < end) {
      const int64_t count = std::min(kPiece / channels + 1, end - pixel);
      float* to = out + pixel * channels;
      LODE_DISPATCH(ScalePixels)(in + pixel * channels, affine, to, count, channels);
      Activate(activation, to, to, count * channels);
      pixel += count;
    }
  });
}

void LayerNorm(const float* in, float* out, int64_t rows, int64_t columns,
               const LayerNormOptions& options) {
  ParallelRanges(rows, 2 * columns, [&](int64_t begin, int64_t end) {
    LODE_DISPATCH(NormalizeRows)(in, out, begin, end, columns, options);
  });
}

}  // namespace lode::simd
#endif
