// The one matrix product under every GEMM, convolution and recurrent step. Internal to this folder.
#pragma once

#include <cstdint>
#include <span>

#include "ops/simd/arrays/activation.h"
#include "ops/simd/matmul/bf16.h"

namespace lode::simd {

constexpr int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return DivideUp(a, b) * b; }

// How much of `left` to take next, at most `most`. The last two pieces are made even, since a
// sliver of a tile takes nearly as long as a whole one.
constexpr int64_t NextPiece(int64_t left, int64_t most) {
  if (left <= most) return left;
  return left < 2 * most ? (left + 1) / 2 : most;
}

// At least `floats`, and an odd number of cache lines, so that rows this far apart do not compete
// for the same cache sets.
constexpr int64_t SkewedStride(int64_t floats) { return RoundUp(floats, 32) + 16; }

// The floats in a vector of the instruction set in use.
int64_t Lanes();

// A packed matrix is a row of panels. Each is one vector wide, padded with zeros, and holds its
// rows one after another. So one layout suits tiles of every width.
constexpr int64_t PanelSize(int64_t depth, int64_t lanes) { return depth * lanes; }

// One stretch of a dot product. A convolution has one for each row or position of its filter.
struct Tap {
  int64_t a_offset = 0;
  int64_t b_row = 0;
};
inline constexpr Tap kOnlyTap[1] = {};

// For each line, row and column, stores through the epilogue to
//   c[line * c_line_stride + row * c_stride + column]
// the sum over taps and k < depth of
//   a[line * a_line_stride + row * a_stride + tap.a_offset + k * a_step] * B[tap.b_row +
//   k][column].
struct TiledProduct {
  int64_t lines = 1;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  std::span<const Tap> taps = kOnlyTap;

  const float* a = nullptr;
  int64_t a_line_stride = 0;
  int64_t a_stride = 0;
  int64_t a_step = 1;

  // Vector v of B's row k is at b[v * b_panel_stride + k * b_step], and is read whole.
  const float* b = nullptr;
  int64_t b_panel_stride = 0;
  int64_t b_step = 0;
  // Below kFp32, A is rounded as it is read, `a_step` must be 1, and KeepDepth does not apply. With
  // kBf16 each tap must start at an even row, and with kInt8 a tap must cover all of B.
  Precision precision = Precision::kFp32;

  float* c = nullptr;
  int64_t c_line_stride = 0;
  int64_t c_stride = 0;
  Epilogue epilogue = {};

  // Takes B from a packed matrix of `b_rows` rows.
  void SetPacked(const float* packed, int64_t b_rows) {
    b = packed;
    b_step = Lanes();
    b_panel_stride = PanelSize(PackedRows(b_rows, precision), b_step);
  }
  // Moves the output, and the residual with it.
  void AdvanceOutput(int64_t offset) {
    c += offset;
    if (epilogue.residual != nullptr) epilogue.residual += offset;
  }
  // Narrows the product to a range of rows or of columns. The columns start at a whole vector.
  void KeepRows(int64_t begin, int64_t end);
  void KeepColumns(int64_t begin, int64_t end);
  // Narrows it to one of several passes over the depth, which add up in the output.
  void KeepDepth(int64_t begin, int64_t end);
  // Goes on with a copy of A in `room`, with `step` as its `a_step`. The rows of a transposed A are
  // interleaved, and far apart along the depth: in place, they would crowd a few sets of the cache.
  void GatherTransposedA(float* room, int64_t step);
};

inline bool OnlyStoresOrAdds(const Epilogue& e) {
  return e.bias == nullptr && e.activation.kind == Activation::Kind::kIdentity && e.scale == 1 &&
         e.shift == 0 && e.residual == nullptr && e.grid == nullptr;
}

// The share of `whole` that falls to one of several passes that add up in the output.
Epilogue EpilogueOfPass(const Epilogue& whole, bool first, bool last);

// Computes the product on the calling thread, in blocks that suit the caches.
void Multiply(const TiledProduct& product);

// The same for a bfloat16 product whose A already holds pairs, which its depth and taps count.
void MultiplyPairs(const TiledProduct& product);

// As Multiply, but each column reads its own A: `column` is added to the index into `a`.
void MultiplyDepthwise(const TiledProduct& product);

}  // namespace lode::simd
