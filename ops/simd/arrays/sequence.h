// Pooling and Viterbi scoring along the rows of sequences.
#pragma once

#include <cstdint>

namespace lode::simd {

struct RowPooling {
  // kSqrt is the sum over the square root of the length.
  enum class Kind : uint8_t { kAverage, kSum, kSqrt, kMax, kLast, kFirst };

  Kind kind = Kind::kSum;
  float empty_value = 0;  // What an empty sequence gives.
  // Sequence s is rows [offsets[s], offsets[s + 1]).
  const int64_t* offsets = nullptr;
  int64_t sequences = 0;

  // Row r is `width` floats at rows[r * width] or, given ids, at rows[ids[r * id_stride] *
  // width]. The caller checks the ids. `zero_id` stands for a row of zeros.
  const float* rows = nullptr;
  int64_t width = 0;
  const int64_t* ids = nullptr;
  int64_t id_stride = 1;
  int64_t zero_id = -1;

  float* out = nullptr;
  int64_t out_stride = 0;
};

void PoolRows(const RowPooling& pooling);

// The gradient of PoolRows without ids. `d_out` is laid out as `pooling.out`, which is not used,
// and `d_rows` as `pooling.rows`.
void UnpoolRows(const RowPooling& pooling, const float* d_out, float* d_rows);

struct TagChain {
  int64_t tags = 0;
  const float* starts = nullptr;       // One for each tag, or null for zeros.
  const float* transitions = nullptr;  // [from, to].
};

// scores[t][tag] = the highest sum of start, transitions and emissions over the paths that reach
// `tag` at step t. `emissions` and `scores` are [steps, tags].
void ScoreBestPaths(const TagChain& chain, const float* emissions, int64_t steps, float* scores);

}  // namespace lode::simd
