// The kernels of MultiplyDepthwise.

#include "ops/simd/base/targets.h"
#include "ops/simd/matmul/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/conv/depthwise.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// Adds one tap to a column of pixels, whatever the strides.
template <int kRows>
HWY_INLINE void AddTap(const TiledProduct& p, const float* a, const float* b, int64_t lanes,
                       Vec (&sums)[kRows][1]) {
  for (int64_t k = 0; k < p.depth; ++k, a += p.a_step, b += kLanes) {
    const Vec weight = Load(b);
    LODE_UNROLL for (int r = 0; r < kRows; ++r) {
      AddProduct(sums[r][0], Load(a + r * p.a_stride, lanes), weight);
    }
  }
}

// The same where neighbouring windows overlap, loading each input once.
template <int kDepth, int kStride, int kRows>
HWY_INLINE void AddSlidingTap(int64_t step, const float* a, const float* b, int64_t lanes,
                              Vec (&sums)[kRows][1]) {
  Vec weights[kDepth];
  LODE_UNROLL for (int k = 0; k < kDepth; ++k) weights[k] = Load(b + k * kLanes);
  LODE_UNROLL for (int i = 0; i < (kRows - 1) * kStride + kDepth; ++i, a += step) {
    KeepInRegister(a);
    const Vec x = Load(a, lanes);
    LODE_UNROLL for (int k = 0; k < kDepth; ++k) {
      const int start = i - k;
      if (start >= 0 && start % kStride == 0 && start / kStride < kRows) {
        AddProduct(sums[start / kStride][0], x, weights[k]);
      }
    }
  }
}

// Asks for the pixels that only the next tile reads. They lie too far apart for the CPU to foresee.
template <int kDepth, int kStride, int kRows>
HWY_INLINE void PrefetchNextTile(int64_t step, const float* a) {
  a += ((kRows - 1) * kStride + kDepth) * step;
  LODE_UNROLL for (int i = 0; i < kRows * kStride; ++i, a += step) {
    KeepInRegister(a);
    __builtin_prefetch(a, /*write=*/0, /*locality=*/2);
  }
}

// Computes columns [begin, end) of kRows rows. A kDepth of zero stands for any depth and stride.
// Only with kPartial may the columns end inside a vector.
template <int kRows, int kDepth, int kStride, bool kPartial>
HWY_NOINLINE HWY_FLATTEN void MultiplyPixels(const TiledProduct& p, const float* a,
                                             int64_t c_offset, int64_t begin, int64_t end) {
  constexpr int64_t kShortLine = 6144;  // Images of such lines are in the cache already.
  [[maybe_unused]] const bool long_lines = p.rows * p.a_stride > kShortLine;
  for (int64_t column = begin; column < end; column += kLanes) {
    const int64_t lanes = kPartial ? end - column : kLanes;
    const float* panel = p.b + column / kLanes * p.b_panel_stride;
    Vec sums[kRows][1];
    ForEachInTile(sums, [](Vec& x) { x = Splat(0); });
    for (const Tap& tap : p.taps) {
      const float* in = a + tap.a_offset + column;
      const float* weights = panel + tap.b_row * kLanes;
      if constexpr (kDepth == 0) {
        AddTap(p, in, weights, lanes, sums);
      } else {
        if (long_lines) PrefetchNextTile<kDepth, kStride, kRows>(p.a_step, in);
        AddSlidingTap<kDepth, kStride>(p.a_step, in, weights, lanes, sums);
      }
    }
    StoreTile(sums, p.epilogue, {p.c, c_offset + column, p.c_stride, column, end - column});
  }
}

using PixelKernel = decltype(&MultiplyPixels<1, 0, 0, true>);

template <int kRows>
PixelKernel KernelFor(const TiledProduct& p) {
  if constexpr (kTuned && kRows >= 4) {
    if (p.a_stride == p.a_step) {
      if (p.depth == 3) return MultiplyPixels<kRows, 3, 1, kFreeMasks>;
      if (p.depth == 5) return MultiplyPixels<kRows, 5, 1, kFreeMasks>;
    } else if (p.a_stride == 2 * p.a_step) {
      if (p.depth == 3) return MultiplyPixels<kRows, 3, 2, kFreeMasks>;
      if (p.depth == 5) return MultiplyPixels<kRows, 5, 2, kFreeMasks>;
    }
  }
  return MultiplyPixels<kRows, 0, 0, kFreeMasks>;
}

// Covers a line from `row` on with tiles of kRows pixels, and what is left with smaller ones.
template <int kRows>
void MultiplyLine(const TiledProduct& p, int64_t line, int64_t row) {
  const PixelKernel kernel = KernelFor<kRows>(p);
  const int64_t whole = kFreeMasks ? p.columns : p.columns / kLanes * kLanes;
  for (; row + kRows <= p.rows; row += kRows) {
    const float* a = p.a + line * p.a_line_stride + row * p.a_stride;
    const int64_t c_offset = line * p.c_line_stride + row * p.c_stride;
    kernel(p, a, c_offset, 0, whole);
    if (whole < p.columns) MultiplyPixels<kRows, 0, 0, true>(p, a, c_offset, whole, p.columns);
  }
  if constexpr (kRows > 1) MultiplyLine<kRows / 2>(p, line, row);
}

void MultiplyLines(const TiledProduct& p) {
  for (int64_t line = 0; line < p.lines; ++line) MultiplyLine<kTuned ? 8 : 4>(p, line, 0);
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

void MultiplyDepthwise(const TiledProduct& product) { LODE_DISPATCH(MultiplyLines)(product); }

}  // namespace lode::simd
#endif
