#include "ops/simd/arrays/resample.h"

#include <limits>

#include "framework/base/parallel.h"
#include "ops/simd/base/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/arrays/resample.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// Each function here makes one row of output from one image, `in`.

// A large window is read in pieces that stay in L1 while each vector of channels is reduced. Short
// sums also lose less precision.
template <bool kMax>
HWY_FLATTEN void PoolRow(const ImageSizes& s, int64_t channels, PoolWindow rows,
                         const PoolWindow* columns, const float* in, OutputImages out) {
  constexpr int64_t kPiece = 32;
  const Vec start = Splat(kMax ? -std::numeric_limits<float>::infinity() : 0);
  const auto combine = [](Vec a, Vec b) {
    return kMax ? hn::IfThenElse(hn::IsNaN(b), b, AtLeast(a, b)) : a + b;
  };
  const int64_t row_size = s.in_width * channels;
  for (int64_t x = 0; x < s.out_width; ++x, out.data += out.pixel_stride) {
    const PoolWindow window = columns[x];
    const Vec divisor = Splat(rows.divisor * window.divisor);
    const int64_t rows_per_piece = window.end - window.begin <= 8 ? 8 : 1;
    int64_t top = rows.begin;
    int64_t left = window.begin;
    for (bool first = true, last = false; !last; first = false) {
      const int64_t bottom = std::min(top + rows_per_piece, rows.end);
      const int64_t right = std::min(left + kPiece, window.end);
      last = bottom == rows.end && right == window.end;
      ForEachVector(channels, [&](int64_t c, int64_t n) {
        Vec result = start;
        for (int64_t y = top; y < bottom; ++y) {
          const float* from = in + y * row_size + c;
          for (int64_t i = left; i < right; ++i)
            result = combine(result, Load(from + i * channels, n));
        }
        if (!first) result = combine(result, Load(out.data + c, n));
        Store(last && !kMax ? result / divisor : result, out.data + c, n);
      });
      if (right == window.end) top = bottom;
      left = right == window.end ? window.begin : right;
    }
  }
}

HWY_FLATTEN void NearestRow(const ImageSizes& s, int64_t channels, int64_t row,
                            const int64_t* columns, const float* in, OutputImages out,
                            const float* addend) {
  for (int64_t x = 0; x < s.out_width; ++x) {
    const float* from = in + (row * s.in_width + columns[x]) * channels;
    const int64_t at = x * out.pixel_stride;
    ForEachVector(channels, [&](int64_t c, int64_t n) {
      const Vec value = Load(from + c, n);
      Store(addend ? value + Load(addend + at + c, n) : value, out.data + at + c, n);
    });
  }
}

HWY_FLATTEN void BilinearRow(const ImageSizes& s, int64_t channels, Blend row, const Blend* columns,
                             const float* in, OutputImages out) {
  const auto mix = [](Vec a, Vec b, float weight) {
    return hn::MulAdd(a, Splat(1 - weight), b * Splat(weight));
  };
  const float* upper = in + row.first * s.in_width * channels;
  const float* lower = in + row.second * s.in_width * channels;
  for (int64_t x = 0; x < s.out_width; ++x) {
    const Blend column = columns[x];
    const int64_t at = x * out.pixel_stride;
    ForEachVector(channels, [&](int64_t c, int64_t n) {
      const auto along = [&](const float* line) {
        return mix(Load(line + column.first * channels + c, n),
                   Load(line + column.second * channels + c, n), column.weight);
      };
      Store(mix(along(upper), along(lower), row.weight), out.data + at + c, n);
    });
  }
}

// Adds the gradients of one row of output to those of its image.
HWY_FLATTEN void UnpoolRow(const ImageSizes& s, int64_t channels, PoolWindow rows,
                           const PoolWindow* columns, const float* in, const float* d_out,
                           float* d_in) {
  for (int64_t x = 0; x < s.out_width; ++x, d_out += channels) {
    const PoolWindow window = columns[x];
    ForEachVector(channels, [&](int64_t c, int64_t n) {
      const auto for_each_input = [&](const auto& visit) {
        for (int64_t y = rows.begin; y < rows.end; ++y) {
          for (int64_t i = window.begin; i < window.end; ++i)
            visit((y * s.in_width + i) * channels + c);
        }
      };
      const auto add = [&](int64_t at, Vec term) {
        Store(Load(d_in + at, n) + term, d_in + at, n);
      };
      Vec gradient = Load(d_out + c, n);
      if (in == nullptr) {
        gradient = gradient / Splat(rows.divisor * window.divisor);
        return for_each_input([&](int64_t at) { add(at, gradient); });
      }
      Vec largest = Splat(-std::numeric_limits<float>::infinity());
      for_each_input([&](int64_t at) { largest = Larger(largest, Load(in + at, n)); });
      for_each_input([&](int64_t at) {
        const auto found = Load(in + at, n) == largest;
        add(at, hn::IfThenElseZero(found, gradient));
        gradient = hn::IfThenZeroElse(found, gradient);
      });
    });
  }
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

namespace {

// Calls make_row(y, the input image, the offset of the output row) for the whole batch.
void ForEachOutputRow(const ImageSizes& s, int64_t channels, const float* in, int64_t out_stride,
                      absl::FunctionRef<void(int64_t, const float*, int64_t)> make_row) {
  if (s.out_height == 0) return;
  const int64_t image_size = s.in_height * s.in_width * channels;
  const int64_t cost = s.out_width * channels + image_size / s.out_height;
  ParallelRanges(s.batch * s.out_height, cost, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      make_row(row % s.out_height, in + row / s.out_height * image_size,
               row * s.out_width * out_stride);
    }
  });
}

}  // namespace

void MaxPool(const ImageSizes& sizes, int64_t channels, const PoolWindow* rows,
             const PoolWindow* columns, const float* in, const OutputImages& out) {
  ForEachOutputRow(sizes, channels, in, out.pixel_stride,
                   [&](int64_t y, const float* image, int64_t at) {
                     LODE_DISPATCH(PoolRow<true>)
                     (sizes, channels, rows[y], columns, image, {out.data + at, out.pixel_stride});
                   });
}

void AveragePool(const ImageSizes& sizes, int64_t channels, const PoolWindow* rows,
                 const PoolWindow* columns, const float* in, const OutputImages& out) {
  ForEachOutputRow(sizes, channels, in, out.pixel_stride,
                   [&](int64_t y, const float* image, int64_t at) {
                     LODE_DISPATCH(PoolRow<false>)
                     (sizes, channels, rows[y], columns, image, {out.data + at, out.pixel_stride});
                   });
}

void PoolBackward(const ImageSizes& s, int64_t channels, const PoolWindow* rows,
                  const PoolWindow* columns, const float* in, const float* d_out, float* d_in) {
  const int64_t image_size = s.in_height * s.in_width * channels;
  // Windows may overlap, so threads take whole images.
  ParallelRanges(s.batch, 4 * image_size, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      const int64_t at = image * image_size;
      std::fill_n(d_in + at, image_size, 0.0F);
      for (int64_t y = 0; y < s.out_height; ++y) {
        const float* row = d_out + (image * s.out_height + y) * s.out_width * channels;
        LODE_DISPATCH(UnpoolRow)(s, channels, rows[y], columns, in ? in + at : in, row, d_in + at);
      }
    }
  });
}

void ResizeNearest(const ImageSizes& sizes, int64_t channels, const int64_t* rows,
                   const int64_t* columns, const float* in, const OutputImages& out,
                   const float* addend) {
  ForEachOutputRow(sizes, channels, in, out.pixel_stride,
                   [&](int64_t y, const float* image, int64_t at) {
                     LODE_DISPATCH(NearestRow)
                     (sizes, channels, rows[y], columns, image, {out.data + at, out.pixel_stride},
                      addend ? addend + at : nullptr);
                   });
}

void ResizeBilinear(const ImageSizes& sizes, int64_t channels, const Blend* rows,
                    const Blend* columns, const float* in, const OutputImages& out) {
  ForEachOutputRow(sizes, channels, in, out.pixel_stride,
                   [&](int64_t y, const float* image, int64_t at) {
                     LODE_DISPATCH(BilinearRow)
                     (sizes, channels, rows[y], columns, image, {out.data + at, out.pixel_stride});
                   });
}

}  // namespace lode::simd
#endif
