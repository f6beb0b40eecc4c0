// Reductions of float matrices, on the calling thread. A NaN among the values gives NaN.
#pragma once

#include <cstdint>

namespace lode::simd {

enum class Reduction : uint8_t { kSum, kMaximum, kMinimum };

// One result for each row of a dense matrix.
void ReduceRows(Reduction op, const float* in, float* out, int64_t rows, int64_t columns);

// One result for each column of a matrix whose rows lie `stride` apart.
void ReduceColumns(Reduction op, const float* in, float* out, int64_t rows, int64_t columns,
                   int64_t stride);

// The position of the first float that equals `value` or is NaN, or else `count`.
int64_t Find(const float* in, int64_t count, float value);

// For each of `lines` lines, the position of its first maximum or minimum, or of its first NaN.
// Element i of line n is in[n * line_stride + i * step]. The lines are searched side by side, which
// suits short ones and columns. `size` and 16 times `line_stride` must fit 32 bits.
void FindExtremes(Reduction op, const float* in, int32_t* out, int64_t lines, int64_t line_stride,
                  int64_t size, int64_t step);

}  // namespace lode::simd
