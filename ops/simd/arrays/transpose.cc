#include "ops/simd/arrays/transpose.h"

#include "framework/base/parallel.h"
#include "ops/simd/base/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/arrays/transpose.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR
constexpr int64_t kSquare = 1;

HWY_INLINE void TransposeSquare(const float* in, int64_t, float* out, int64_t) { *out = *in; }
#else
constexpr int64_t kSquare = 4;

HWY_INLINE void TransposeSquare(const float* in, int64_t in_stride, float* out,
                                int64_t out_stride) {
  const hn::FixedTag<float, kSquare> d;
  const auto row0 = hn::LoadU(d, in);
  const auto row1 = hn::LoadU(d, in + in_stride);
  const auto row2 = hn::LoadU(d, in + 2 * in_stride);
  const auto row3 = hn::LoadU(d, in + 3 * in_stride);
  const auto left_even = hn::InterleaveLower(d, row0, row2);
  const auto left_odd = hn::InterleaveLower(d, row1, row3);
  const auto right_even = hn::InterleaveUpper(d, row0, row2);
  const auto right_odd = hn::InterleaveUpper(d, row1, row3);
  hn::StoreU(hn::InterleaveLower(d, left_even, left_odd), d, out);
  hn::StoreU(hn::InterleaveUpper(d, left_even, left_odd), d, out + out_stride);
  hn::StoreU(hn::InterleaveLower(d, right_even, right_odd), d, out + 2 * out_stride);
  hn::StoreU(hn::InterleaveUpper(d, right_even, right_odd), d, out + 3 * out_stride);
}
#endif

// The usual first step of a vision model: three planes become pixels.
HWY_INLINE void InterleaveThree(const float* in, int64_t count, int64_t in_stride, float* out) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreInterleaved3(Load(in + i), Load(in + in_stride + i), Load(in + 2 * in_stride + i),
                          kFloats, out + 3 * i);
  }
  for (; i < count; ++i) {
    for (int r = 0; r < 3; ++r) out[3 * i + r] = in[r * in_stride + i];
  }
}

// An axis of the matrix, with its stride on either side.
struct Axis {
  int64_t size;
  int64_t in;
  int64_t out;
};

// Runs along `inner` first, which should be contiguous on the side whose rows lie far apart: those
// rows often share cache sets, so each of their lines must be used up at once.
void TransposeSquares(const float* in, Axis inner, Axis outer, int64_t in_stride, float* out,
                      int64_t out_stride) {
  constexpr int64_t kBlock = 64;
  for (int64_t begin = 0; begin < inner.size; begin += kBlock) {
    const int64_t end = std::min(begin + kBlock, inner.size);
    for (int64_t j = 0; j < outer.size; j += kSquare) {
      for (int64_t i = begin; i < end; i += kSquare) {
        TransposeSquare(in + i * inner.in + j * outer.in, in_stride,
                        out + i * inner.out + j * outer.out, out_stride);
      }
    }
  }
}

void TransposeRange(const float* in, int64_t rows, int64_t columns, int64_t in_stride, float* out,
                    int64_t out_stride) {
  if (rows == 3 && out_stride == 3) return InterleaveThree(in, columns, in_stride, out);

  const int64_t whole_rows = rows / kSquare * kSquare;
  const int64_t whole_columns = columns / kSquare * kSquare;
  if (in_stride > out_stride) {
    TransposeSquares(in, {whole_columns, 1, out_stride}, {whole_rows, in_stride, 1}, in_stride, out,
                     out_stride);
  } else {
    TransposeSquares(in, {whole_rows, in_stride, 1}, {whole_columns, 1, out_stride}, in_stride, out,
                     out_stride);
  }
  for (int64_t c = whole_columns; c < columns; ++c) {
    for (int64_t r = 0; r < whole_rows; ++r) out[c * out_stride + r] = in[r * in_stride + c];
  }
  for (int64_t r = whole_rows; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) out[c * out_stride + r] = in[r * in_stride + c];
  }
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

void Transpose(const float* in, int64_t rows, int64_t columns, int64_t in_stride, float* out,
               int64_t out_stride) {
  const auto transpose = LODE_DISPATCH(TransposeRange);
  if (TasksFor(rows * columns) == 1)
    return transpose(in, rows, columns, in_stride, out, out_stride);
  if (rows > columns) {
    ParallelRanges(rows, columns, [&](int64_t begin, int64_t end) {
      transpose(in + begin * in_stride, end - begin, columns, in_stride, out + begin, out_stride);
    });
  } else {
    ParallelRanges(columns, rows, [&](int64_t begin, int64_t end) {
      transpose(in + begin, rows, end - begin, in_stride, out + begin * out_stride, out_stride);
    });
  }
}

}  // namespace lode::simd
#endif
