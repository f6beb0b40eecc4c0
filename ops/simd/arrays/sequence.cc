#include "ops/simd/arrays/sequence.h"

#include <cmath>

#include "framework/base/parallel.h"
#include "ops/simd/base/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/arrays/sequence.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE Vec Divisor(RowPooling::Kind kind, int64_t rows) {
  using enum RowPooling::Kind;
  const auto length = static_cast<float>(rows);
  return Splat(kind == kAverage ? length : kind == kSqrt ? std::sqrt(length) : 1);
}

HWY_FLATTEN void PoolSequences(const RowPooling p, int64_t first, int64_t last) {
  using enum RowPooling::Kind;
  for (int64_t s = first; s < last; ++s) {
    int64_t begin = p.offsets[s];
    int64_t end = p.offsets[s + 1];
    if (p.kind == kFirst) end = std::min(end, begin + 1);
    if (p.kind == kLast) begin = std::max(begin, end - 1);
    const Vec divisor = Divisor(p.kind, end - begin);
    ForEachVector(p.width, [&](int64_t i, int64_t n) {
      const auto value = [&](int64_t row) {
        const int64_t index = p.ids != nullptr ? p.ids[row * p.id_stride] : row;
        return index == p.zero_id ? Splat(0) : Load(p.rows + index * p.width + i, n);
      };
      Vec pooled = Splat(p.empty_value);
      if (begin < end) {
        pooled = value(begin);
        for (int64_t row = begin + 1; row < end; ++row) {
          pooled = p.kind == kMax ? AtLeast(pooled, value(row)) : pooled + value(row);
        }
        pooled = pooled / divisor;
      }
      Store(pooled, p.out + s * p.out_stride + i, n);
    });
  }
}

HWY_FLATTEN void UnpoolSequences(const RowPooling p, const float* d_out, float* d_rows,
                                 int64_t first, int64_t last) {
  using enum RowPooling::Kind;
  for (int64_t s = first; s < last; ++s) {
    const int64_t begin = p.offsets[s];
    const int64_t end = p.offsets[s + 1];
    if (begin == end) continue;
    const Vec divisor = Divisor(p.kind, end - begin);
    ForEachVector(p.width, [&](int64_t i, int64_t n) {
      const auto value = [&](int64_t row) { return Load(p.rows + row * p.width + i, n); };
      const auto give = [&](int64_t row, Vec share) {
        Store(share, d_rows + row * p.width + i, n);
      };
      Vec gradient = Load(d_out + s * p.out_stride + i, n) / divisor;
      if (p.kind != kMax) {
        for (int64_t row = begin; row < end; ++row) {
          const bool unused =
              (p.kind == kFirst && row > begin) || (p.kind == kLast && row < end - 1);
          give(row, unused ? Splat(0) : gradient);
        }
        return;
      }
      Vec largest = value(begin);
      for (int64_t row = begin + 1; row < end; ++row) largest = AtLeast(largest, value(row));
      for (int64_t row = begin; row < end; ++row) {
        const auto takes = hn::Or(value(row) == largest, hn::IsNaN(largest));
        give(row, hn::IfThenElseZero(takes, gradient));
        gradient = hn::IfThenZeroElse(takes, gradient);
      }
    });
  }
}

HWY_FLATTEN void ScorePaths(const TagChain chain, const float* emissions, int64_t steps,
                            float* scores) {
  const int64_t tags = chain.tags;
  for (int64_t step = 0; step < steps; ++step, emissions += tags, scores += tags) {
    ForEachVector(tags, [&](int64_t i, int64_t n) {
      const auto through = [&](int64_t from) {
        return Splat(scores[from - tags]) + Load(chain.transitions + from * tags + i, n);
      };
      Vec best = Splat(0);
      if (step > 0) {
        best = through(0);
        for (int64_t from = 1; from < tags; ++from) best = AtLeast(best, through(from));
      } else if (chain.starts != nullptr) {
        best = Load(chain.starts + i, n);
      }
      Store(best + Load(emissions + i, n), scores + i, n);
    });
  }
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

namespace {

void ShareOutSequences(const RowPooling& pooling, absl::FunctionRef<void(int64_t, int64_t)> run) {
  if (pooling.sequences == 0) return;
  const int64_t usual_length = pooling.offsets[pooling.sequences] / pooling.sequences + 1;
  ParallelRanges(pooling.sequences, usual_length * pooling.width, run);
}

}  // namespace

void PoolRows(const RowPooling& pooling) {
  ShareOutSequences(pooling, [&](int64_t first, int64_t last) {
    LODE_DISPATCH(PoolSequences)(pooling, first, last);
  });
}

void UnpoolRows(const RowPooling& pooling, const float* d_out, float* d_rows) {
  ShareOutSequences(pooling, [&](int64_t first, int64_t last) {
    LODE_DISPATCH(UnpoolSequences)(pooling, d_out, d_rows, first, last);
  });
}

void ScoreBestPaths(const TagChain& chain, const float* emissions, int64_t steps, float* scores) {
  LODE_DISPATCH(ScorePaths)(chain, emissions, steps, scores);
}

}  // namespace lode::simd
#endif
