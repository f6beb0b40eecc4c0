// Highway 1.0 lacks AVX-512's bfloat16 instructions, so this file uses intrinsics.
#include "ops/simd/matmul/bf16.h"

#include <algorithm>
#include <cstdlib>

#include "ops/simd/base/targets.h"
#include "ops/simd/matmul/tiles.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace lode::simd {
namespace {

constexpr int64_t kLanes = 16;

// The rounded block of A, which every strip of B passes over. Sizes along the depth count pairs.
constexpr int64_t kBlockRows = 48;
constexpr int64_t kPassPairs = 256;
constexpr int64_t kPassTaps = kPassPairs / kLanes;

#ifdef __x86_64__
#define LODE_BF16_TARGET __attribute__((target("avx512f,avx512bw,avx512bf16,bmi2")))

bool CpuHasBf16() { return __builtin_cpu_supports("avx512bf16"); }

// The 32 values of two vectors, in order.
LODE_BF16_TARGET __m512i Rounded(__m512 first, __m512 second) {
  return reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(second, first));
}

// Rounds `count` floats of each row. Zeros fill the rest of the last vector that it writes.
LODE_BF16_TARGET void RoundRows(const float* from, int64_t from_stride, int64_t rows, int64_t count,
                                float* to, int64_t to_stride) {
  const int64_t whole = count / (2 * kLanes) * (2 * kLanes);
  const uint32_t rest = _bzhi_u32(~0U, count - whole);
  for (; rows > 0; --rows, from += from_stride, to += to_stride) {
    for (int64_t i = 0; i < whole; i += 2 * kLanes) {
      _mm512_storeu_si512(to + i / 2,
                          Rounded(_mm512_loadu_ps(from + i), _mm512_loadu_ps(from + i + kLanes)));
    }
    if (rest == 0) continue;
    _mm512_storeu_si512(to + whole / 2,
                        Rounded(_mm512_maskz_loadu_ps(rest, from + whole),
                                _mm512_maskz_loadu_ps(rest >> kLanes, from + whole + kLanes)));
  }
}

// Turns each two rows of a panel into one of pairs.
LODE_BF16_TARGET void PairRows(const float* panel, int64_t rows, float* to) {
  alignas(64) uint16_t order[2 * kLanes];
  for (int i = 0; i < 2 * kLanes; ++i) order[i] = i / 2 + i % 2 * kLanes;
  for (int64_t r = 0; r < rows; r += 2, panel += 2 * kLanes, to += kLanes) {
    const __m512 second = r + 1 < rows ? _mm512_loadu_ps(panel + kLanes) : _mm512_setzero_ps();
    _mm512_storeu_si512(to, _mm512_permutexvar_epi16(_mm512_load_si512(order),
                                                     Rounded(_mm512_loadu_ps(panel), second)));
  }
}
#else
bool CpuHasBf16() { return false; }
void RoundRows(const float*, int64_t, int64_t, int64_t, float*, int64_t) { std::abort(); }
void PairRows(const float*, int64_t, float*) { std::abort(); }
#endif

// For a product that is within the limits above.
void MultiplyPass(const TiledProduct& p) {
  alignas(64) float rounded[kBlockRows * (kPassPairs + kLanes)];
  Tap taps[kPassTaps];
  TiledProduct pairs = p;
  pairs.depth = DivideUp(p.depth, 2);
  pairs.taps = {taps, p.taps.size()};
  pairs.a = rounded;
  const int64_t tap_stride = RoundUp(pairs.depth, kLanes);
  pairs.a_stride = tap_stride * std::ssize(p.taps) | kLanes;  // An odd number of cache lines.
  pairs.a_line_stride = p.rows * pairs.a_stride;
  for (int64_t t = 0; t < std::ssize(p.taps); ++t) {
    taps[t] = {t * tap_stride, p.taps[t].b_row / 2};
    for (int64_t line = 0; line < p.lines; ++line) {
      RoundRows(p.a + line * p.a_line_stride + p.taps[t].a_offset, p.a_stride, p.rows, p.depth,
                rounded + line * pairs.a_line_stride + t * tap_stride, pairs.a_stride);
    }
  }
  MultiplyPairs(pairs);
}

// Splits a long dot product into passes, of several taps or of part of one.
void MultiplyBlock(const TiledProduct& p) {
  const int64_t taps = std::ssize(p.taps);
  if (taps == 0 || p.depth == 0) return MultiplyPairs(p);  // There is only the epilogue.
  const int64_t depth = RoundUp(DivideUp(p.depth, DivideUp(p.depth, 2 * kPassPairs)), 2 * kLanes);
  const int64_t taps_per_pass = 2 * kPassPairs / depth;
  TiledProduct pass = p;
  for (int64_t tap = 0; tap < taps; tap += taps_per_pass) {
    pass.taps = p.taps.subspan(tap, std::min(taps_per_pass, taps - tap));
    for (int64_t k = 0; k < p.depth; k += depth) {
      pass.depth = std::min(depth, p.depth - k);
      pass.a = p.a + k;
      pass.b = p.b + k / 2 * p.b_step;
      pass.epilogue = EpilogueOfPass(p.epilogue, tap == 0 && k == 0,
                                     tap + taps_per_pass >= taps && k + depth >= p.depth);
      MultiplyPass(pass);
    }
  }
}

}  // namespace

bool HasBf16() { return CurrentTarget() == Target::kAvx512 && CpuHasBf16(); }

bool Bf16Pays(int64_t k, int64_t n) { return k >= 16 && n > 16; }

void PackBf16Matrix(const MatrixView& b, int64_t k, int64_t n, float* packed) {
  // A few rows at a time, so that a tall matrix is read from memory once.
  constexpr int64_t kRows = 64;
  alignas(64) float panel[PanelSize(kRows, kLanes)];
  for (int64_t r = 0; r < k; r += kRows) {
    const int64_t rows = std::min(kRows, k - r);
    for (int64_t c = 0; c < n; c += kLanes) {
      PackMatrix({b.data + r * b.row_stride + c * b.column_stride, b.row_stride, b.column_stride},
                 rows, std::min(kLanes, n - c), panel);
      PairRows(panel, rows, packed + c * DivideUp(k, 2) + r / 2 * kLanes);
    }
  }
}

void MultiplyRounding(const TiledProduct& p) {
  for (int64_t row = 0; row < p.rows;) {
    const int64_t rows = NextPiece(p.rows - row, kBlockRows);
    const int64_t lines = kBlockRows / rows;
    for (int64_t line = 0; line < p.lines; line += lines) {
      TiledProduct block = p;
      block.KeepRows(row, row + rows);
      block.lines = std::min(lines, p.lines - line);
      block.a += line * p.a_line_stride;
      block.AdvanceOutput(line * p.c_line_stride);
      MultiplyBlock(block);
    }
    row += rows;
  }
}

}  // namespace lode::simd
