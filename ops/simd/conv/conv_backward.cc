#include "ops/simd/conv/conv_backward.h"

#include <algorithm>
#include <utility>

#include "framework/base/parallel.h"
#include "ops/simd/arrays/reduce.h"
#include "ops/simd/arrays/transpose.h"
#include "ops/simd/base/targets.h"
#include "ops/simd/matmul/gemm.h"
#include "ops/simd/matmul/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/conv/conv_backward.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// For each of `count` output pixels from `pixel` on, writes the inputs under `rows` rows of the
// filter from `top` on, `stride` floats apart. It may write a vector beyond the last of them.
HWY_FLATTEN void GatherWindows(const ConvFilter& f, const ImageSizes& s, const float* in,
                               int64_t pixel, int64_t count, int64_t top, int64_t rows, float* to,
                               int64_t stride) {
  const int64_t channels = f.in_channels;
  const int64_t line = f.x.size * channels;
  const auto copy = [](const float* from, int64_t size, float* target) {
    ForEachVector(size, [&](int64_t i, int64_t n) { Store(Load(from + i, n), target + i); });
  };
  int64_t image = pixel / s.out_width / s.out_height;
  int64_t y = pixel / s.out_width % s.out_height;
  for (int64_t x = pixel % s.out_width; count > 0; --count, to += stride) {
    const int64_t left = x * f.x.stride - f.x.padding;
    const bool one_run = f.x.dilation == 1 && left >= 0 && left + f.x.size <= s.in_width;
    for (int64_t i = 0; i < rows; ++i) {
      const int64_t row = y * f.y.stride + (top + i) * f.y.dilation - f.y.padding;
      const bool inside = row >= 0 && row < s.in_height;
      const float* source = inside ? in + (image * s.in_height + row) * s.in_width * channels : in;
      if (inside && one_run) {
        copy(source + left * channels, line, to + i * line);
        continue;
      }
      for (int64_t tap = 0; tap < f.x.size; ++tap) {
        const int64_t column = left + tap * f.x.dilation;
        float* target = to + i * line + tap * channels;
        if (inside && column >= 0 && column < s.in_width) {
          copy(source + column * channels, channels, target);
        } else {
          ForEachVector(channels, [&](int64_t c, int64_t) { Store(Splat(0), target + c); });
        }
      }
    }
    if (++x < s.out_width) continue;
    x = 0;
    y = y + 1 < s.out_height ? y + 1 : 0;
    image += y == 0;
  }
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

namespace {

// The convolution that goes the other way, with the same weights.
ConvFilter Adjoint(ConvFilter filter) {
  std::swap(filter.in_channels, filter.out_channels);
  filter.transposed = !filter.transposed;
  return filter;
}

ImageSizes Adjoint(const ImageSizes& s) {
  return {s.batch, s.out_height, s.out_width, s.in_height, s.in_width};
}

// With a stride of 1, a transposed filter is a plain one turned over, and those have faster
// methods. Returns the weights for `f` as it leaves it.
const float* TurnOverIfPossible(ConvFilter& f, const float* weights, Scratch& scratch) {
  const auto reach = [](const ConvAxis& a) { return (a.size - 1) * a.dilation; };
  const auto suits = [&](const ConvAxis& a) { return a.stride == 1 && a.padding <= reach(a); };
  const int64_t taps = f.y.size * f.x.size;
  if (!f.transposed || taps == 1 || !suits(f.y) || !suits(f.x)) return weights;
  f.transposed = false;
  for (ConvAxis* axis : {&f.y, &f.x}) axis->padding = reach(*axis) - axis->padding;
  const int64_t inputs = f.in_channels / f.groups;
  const int64_t outputs = f.out_channels / f.groups;
  auto* turned = scratch.Take<float>(f.out_channels * inputs * taps);
  for (int64_t input = 0; input < f.in_channels; ++input) {
    float* first = turned + (input / inputs * outputs * inputs + input % inputs) * taps;
    for (int64_t output = 0; output < outputs; ++output, weights += taps) {
      std::reverse_copy(weights, weights + taps, first + output * inputs * taps);
    }
  }
  return turned;
}

// The gradient of a filter that is not transposed, as a matrix with a row for each tap and input of
// a group, and a column for each output. It is the sum of a product for each block of pixels: of
// their windows, gathered where they stay in the cache, with their gradients.
class FilterSums {
 public:
  static constexpr int64_t kBlock = 128;

  FilterSums(const ConvFilter& filter, const ImageSizes& sizes, const float* in, const float* d_out)
      : f_(filter),
        sizes_(sizes),
        in_(in),
        d_out_(d_out),
        inputs_(f_.in_channels / f_.groups),
        depthwise_(f_.groups > 1 && inputs_ == 1 && f_.out_channels == f_.groups),
        matrices_(depthwise_ ? 1 : f_.groups),
        columns_(f_.out_channels / matrices_),
        rows_at_once_(std::clamp<int64_t>(512 / (f_.x.size * f_.in_channels), 1, f_.y.size)),
        stride_(SkewedStride(rows_at_once_ * f_.x.size * f_.in_channels)) {}

  int64_t size() const { return f_.y.size * f_.x.size * inputs_ * f_.out_channels; }
  int64_t workspace_size() const {
    return kBlock * stride_ + matrices_ * PackedMatrixSize(kBlock, columns_);
  }

  // Over the output pixels [begin, end), of which there are some.
  void Compute(int64_t begin, int64_t end, float* workspace, float* sums) const {
    float* packed = workspace + kBlock * stride_;
    for (int64_t pixel = begin; pixel < end; pixel += kBlock) {
      const int64_t count = std::min(kBlock, end - pixel);
      for (int64_t m = 0; m < matrices_; ++m) {
        PackMatrix({d_out_ + pixel * f_.out_channels + m * columns_, f_.out_channels}, count,
                   columns_, packed + m * PackedMatrixSize(count, columns_));
      }
      for (int64_t top = 0; top < f_.y.size; top += rows_at_once_) {
        const int64_t rows = std::min(rows_at_once_, f_.y.size - top);
        LODE_DISPATCH(GatherWindows)(f_, sizes_, in_, pixel, count, top, rows, workspace, stride_);
        MultiplyBlock(workspace, rows * f_.x.size, packed, count,
                      sums + top * f_.x.size * inputs_ * f_.out_channels, pixel > begin);
      }
    }
  }

 private:
  void MultiplyBlock(const float* windows, int64_t taps, const float* packed, int64_t pixels,
                     float* sums, bool accumulate) const {
    const Epilogue epilogue = {.accumulate = accumulate};
    if (f_.groups == 1) {
      return Gemm({taps * inputs_, pixels, columns_}, {windows, 1, stride_}, {packed}, sums,
                  columns_, epilogue);
    }
    TiledProduct p = {.lines = inputs_,
                      .rows = taps,
                      .columns = columns_,
                      .depth = pixels,
                      .a = windows,
                      .a_line_stride = 1,
                      .a_stride = f_.in_channels,
                      .a_step = stride_,
                      .c = sums,
                      .c_line_stride = f_.out_channels,
                      .c_stride = inputs_ * f_.out_channels,
                      .epilogue = epilogue};
    if (inputs_ > taps) {
      std::swap(p.lines, p.rows);
      std::swap(p.a_line_stride, p.a_stride);
      std::swap(p.c_line_stride, p.c_stride);
    }
    for (int64_t m = 0; m < matrices_; ++m, p.a += inputs_, p.c += columns_) {
      p.SetPacked(packed + m * PackedMatrixSize(pixels, columns_), pixels);
      depthwise_ ? MultiplyDepthwise(p) : Multiply(p);
    }
  }

  const ConvFilter& f_;
  const ImageSizes& sizes_;
  const float* in_;
  const float* d_out_;
  int64_t inputs_;  // Of a group.
  bool depthwise_;
  int64_t matrices_;
  int64_t columns_;
  int64_t rows_at_once_;  // Of the filter.
  int64_t stride_;        // Between the windows of two pixels.
};

}  // namespace

void ConvInputGradient(const ConvFilter& filter, const ImageSizes& sizes, const float* weights,
                       const float* d_out, float* d_in, Scratch& scratch) {
  ConvFilter adjoint = Adjoint(filter);
  weights = TurnOverIfPossible(adjoint, weights, scratch);
  auto* packed = scratch.Take<float>(PackedFilterSize(adjoint));
  PackFilter(adjoint, weights, packed, scratch);
  Conv(adjoint, packed, Adjoint(sizes), d_out, {d_in, filter.in_channels}, {}, scratch);
}

void ConvFilterGradient(const ConvFilter& filter, const ImageSizes& sizes, const float* in,
                        const float* d_out, float* d_weights, Scratch& scratch) {
  if (filter.transposed) {
    return ConvFilterGradient(Adjoint(filter), Adjoint(sizes), d_out, in, d_weights, scratch);
  }
  const FilterSums product(filter, sizes, in, d_out);
  const int64_t size = product.size();
  const int64_t pixels = sizes.batch * sizes.out_height * sizes.out_width;
  // Threads take shares of the pixels, each with sums of its own. A large filter has one share, and
  // its products are worth threads themselves.
  constexpr int64_t kLargeFilter = 1 << 18;
  const int64_t shares = size > kLargeFilter ? 1 : std::clamp<int64_t>(pixels / 512, 1, 8);
  const int64_t tasks = std::min<int64_t>(TasksFor(pixels * (size / 4)), shares);
  auto* sums = scratch.Take<float>(shares * size);
  auto* workspaces = scratch.Take<float>(tasks * product.workspace_size());
  const auto compute = [&](int64_t task) {
    for (int64_t share = task; share < shares; share += tasks) {
      product.Compute(pixels * share / shares, pixels * (share + 1) / shares,
                      workspaces + task * product.workspace_size(), sums + share * size);
    }
  };
  tasks == 1 ? compute(0) : ParallelFor(tasks, compute);
  if (shares > 1) {
    const float* parts = std::exchange(sums, scratch.Take<float>(size));
    ReduceColumns(Reduction::kSum, parts, sums, shares, size, size);
  }
  const int64_t taps = filter.y.size * filter.x.size;
  const int64_t inputs = filter.in_channels / filter.groups;
  const int64_t outputs = filter.out_channels;
  if (taps == 1) return Transpose(sums, inputs, outputs, outputs, d_weights, inputs);
  for (int64_t input = 0; input < inputs; ++input) {
    Transpose(sums + input * outputs, taps, outputs, inputs * outputs, d_weights + input * taps,
              inputs * taps);
  }
}

}  // namespace lode::simd
#endif
