#include "ops/simd/sequence.h"

#include <cmath>

#include "framework/base/parallel.h"
#include "ops/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/sequence.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

HWY_FLATTEN void PoolSequences(const RowPooling p, int64_t first, int64_t last) {
  using enum RowPooling::Kind;
  for (int64_t s = first; s < last; ++s) {
    int64_t begin = p.offsets[s];
    int64_t end = p.offsets[s + 1];
    if (p.kind == kFirst) end = std::min(end, begin + 1);
    if (p.kind == kLast) begin = std::max(begin, end - 1);
    const auto length = static_cast<float>(end - begin);
    const Vec divisor = Splat(p.kind == kAverage ? length
                              : p.kind == kSqrt  ? std::sqrt(length)
                                                 : 1);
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

void PoolRows(const RowPooling& pooling) {
  if (pooling.sequences == 0) return;
  const int64_t usual_length = pooling.offsets[pooling.sequences] / pooling.sequences + 1;
  ParallelRanges(pooling.sequences, usual_length * pooling.width, [&](int64_t first, int64_t last) {
    LODE_DISPATCH(PoolSequences)(pooling, first, last);
  });
}

void ScoreBestPaths(const TagChain& chain, const float* emissions, int64_t steps, float* scores) {
  LODE_DISPATCH(ScorePaths)(chain, emissions, steps, scores);
}

}  // namespace lode::simd
#endif
