// Products of bytes, whose sums are exact 32-bit integers.
//
// Without VNNI, x86 adds pairs of such products in 16 bits, and widening a sum costs as much as
// making it. So each panel of weights records its *run*: for how many steps, of four rows each,
// its sums are sure to fit 16 bits whatever the inputs. A panel with no run is widened at once.
#pragma once

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "ops/simd/matmul/gemm.h"

namespace lode::simd {

struct TiledProduct;

inline constexpr int64_t kMaxInt8Depth = 1 << 14;  // No sum of so many products overflows.

// Whether the instruction set in use has vector kernels for them. Others get plain loops.
bool HasInt8();
// Whether those kernels add products straight into 32 bits.
bool UsesVnni();
std::atomic<bool>& VnniAllowed();  // For tests to turn off.

// A panel has a word for each four rows, and then these.
enum Int8Trailer : uint8_t { kColumnScales, kColumnSums, kRunAndCentre, kInt8TrailerRows };
constexpr int64_t Int8Steps(int64_t k) { return (k + 3) / 4; }

struct Int8Packing {
  int highest_input = 255;
  // The weights are whole numbers from -128 to 127. Otherwise each column is rounded, as finely as
  // allows a run of 4.
  bool exact = false;
  const float* scales = nullptr;  // If not null, each column is multiplied by one.
};

// Writes PackedMatrixSize(k, n, Precision::kInt8) words.
void PackInt8Matrix(const MatrixView& b, int64_t k, int64_t n, const Int8Packing& how,
                    float* packed);

// A few rows of A, in which a byte stands for (byte - zero) * scale. None is above the matrix's
// `highest_input`, and each row can be read up to a whole step.
struct ByteRows {
  static constexpr int64_t kMaxRows = 72;

  const uint8_t* data;
  int64_t stride;
  int64_t count;
  const int32_t* zeros;  // These two have a number for each row.
  const float* scales;
};

// Some columns of the product. Its rows are `stride` apart, which is `width` in whole vectors.
struct ProductBand {
  static constexpr int64_t kMaxWidth = 64;

  float* sums;
  int64_t stride;
  int64_t column;
  int64_t width;
};

// Multiplies by the `n` columns that start at `panels`, and hands each band to `finish`.
void MultiplyBytes(const ByteRows& a, const float* panels, int64_t steps, int64_t n,
                   absl::FunctionRef<void(const ProductBand&)> finish);

// What Multiply does with a product that has the precision kInt8 and at most one tap. Each row of A
// is rounded to bytes that span its own range. It takes about 130 KiB of stack.
void MultiplyQuantizing(const TiledProduct& product);

}  // namespace lode::simd
