#include "ops/simd/elementwise.h"

#include <cmath>

#include "framework/base/parallel.h"
#include "ops/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/elementwise.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/vector-inl.h"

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
  }
}

HWY_INLINE Vec Affine(Vec x, const float* scale, const float* shift, int64_t i, int64_t n) {
  if (scale != nullptr) x = x * Load(scale + i, n);
  return shift != nullptr ? x + Load(shift + i, n) : x;
}

HWY_FLATTEN void ScalePixels(const float* in, const float* scale, const float* shift, float* out,
                             int64_t pixels, int64_t channels) {
  for (; pixels > 0; --pixels, in += channels, out += channels) {
    ForEachVector(channels, [&](int64_t i, int64_t n) {
      Store(Affine(Load(in + i, n), scale, shift, i, n), out + i, n);
    });
  }
}

HWY_FLATTEN void NormalizeRow(const float* in, float* out, int64_t row, int64_t columns,
                              const LayerNormOptions& options) {
  Vec sum = Splat(0);
  ForEachVector(columns, [&](int64_t i, int64_t n) { sum = sum + Load(in + i, n); });
  const float mean = SumOfLanes(sum) / static_cast<float>(columns);
  Vec squares = Splat(0);
  ForEachVector(columns, [&](int64_t i, int64_t n) {
    Vec deviation = Load(in + i, n) - Splat(mean);
    if (n < kLanes) deviation = hn::IfThenElseZero(FirstLanes(n), deviation);
    AddProduct(squares, deviation, deviation);
  });
  const float variance = SumOfLanes(squares) / static_cast<float>(columns);
  if (options.means != nullptr) options.means[row] = mean;
  if (options.variances != nullptr) options.variances[row] = variance;
  const Vec factor = Splat(1 / std::sqrt(variance + options.epsilon));
  ForEachVector(columns, [&, scale = options.scale, shift = options.shift](int64_t i, int64_t n) {
    Store(Affine((Load(in + i, n) - Splat(mean)) * factor, scale, shift, i, n), out + i, n);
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

void ScaleChannels(const float* in, const ChannelAffine& affine, float* out, int64_t images,
                   int64_t pixels, int64_t channels, const Activation& activation) {
  if (channels == 0) return;
  ParallelRanges(images * pixels, channels, [&](int64_t pixel, int64_t end) {
    while (pixel < end) {
      const int64_t image = pixel / pixels;
      const int64_t count =
          std::min({kPiece / channels + 1, end - pixel, (image + 1) * pixels - pixel});
      const auto own = [&](const float* values) {
        return values != nullptr && affine.per_image ? values + image * channels : values;
      };
      float* to = out + pixel * channels;
      LODE_DISPATCH(ScalePixels)
      (in + pixel * channels, own(affine.scale), own(affine.shift), to, count, channels);
      Activate(activation, to, to, count * channels);
      pixel += count;
    }
  });
}

void LayerNorm(const float* in, float* out, int64_t rows, int64_t columns,
               const LayerNormOptions& options) {
  ParallelRanges(rows, 2 * columns, [&](int64_t begin, int64_t end) {
    for (int64_t r = begin; r < end; ++r) {
      LODE_DISPATCH(NormalizeRow)(in + r * columns, out + r * columns, r, columns, options);
    }
  });
}

}  // namespace lode::simd
#endif
