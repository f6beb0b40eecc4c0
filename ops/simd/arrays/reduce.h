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

// For each column, the row of its first maximum or minimum, or of its first NaN. The rows lie
// `stride` apart, and their number must fit 32 bits.
void FindInColumns(Reduction op, const float* in, int32_t* out, int64_t rows, int64_t columns,
                   int64_t stride);

}  // namespace lode::simd
