#include "ops/simd/arrays/reduce.h"

#include <cmath>
#include <limits>

#include "ops/simd/base/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/arrays/reduce.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// Calls body(identity, join).
template <class Body>
HWY_INLINE void WithJoin(Reduction op, const Body& body) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  switch (op) {
    case Reduction::kSum:
      return body(Splat(0), [](Vec a, Vec b) { return a + b; });
    case Reduction::kMaximum:
      return body(Splat(-kInfinity), [](Vec a, Vec b) { return Larger(a, b); });
    case Reduction::kMinimum:
      return body(Splat(kInfinity), [](Vec a, Vec b) { return Smaller(a, b); });
  }
}

// Joins load(0) to load(count - 1). Four chains hide the latency, and starting them afresh for each
// stretch keeps the rounding error of a long sum small.
template <class Join, class Loader>
HWY_INLINE Vec JoinVectors(Vec identity, const Join& join, int64_t count, const Loader& load) {
  constexpr int64_t kStretch = 1024;
  Vec total = identity;
  int64_t i = 0;
  while (i + 4 <= count) {
    Vec chains[4] = {identity, identity, identity, identity};
    for (const int64_t end = std::min(i + kStretch, count); i + 4 <= end; i += 4) {
      LODE_UNROLL for (int c = 0; c < 4; ++c) chains[c] = join(chains[c], load(i + c));
    }
    total = join(total, join(join(chains[0], chains[1]), join(chains[2], chains[3])));
  }
  for (; i < count; ++i) total = join(total, load(i));
  return total;
}

HWY_INLINE float JoinLanes(Reduction op, Vec v) {
  if (op == Reduction::kSum) return SumOfLanes(v);
  if (!hn::AllFalse(kFloats, hn::IsNaN(v))) return std::numeric_limits<float>::quiet_NaN();
  return hn::GetLane(op == Reduction::kMaximum ? hn::MaxOfLanes(kFloats, v)
                                               : hn::MinOfLanes(kFloats, v));
}

HWY_FLATTEN void JoinRows(Reduction op, const float* in, float* out, int64_t rows,
                          int64_t columns) {
  const int64_t rest = columns % kLanes;
  WithJoin(op, [&](Vec identity, const auto& join) {
    for (int64_t r = 0; r < rows; ++r, in += columns) {
      Vec total = JoinVectors(identity, join, columns / kLanes,
                              [&](int64_t i) { return Load(in + i * kLanes); });
      if (rest > 0) {
        const Vec last = Load(in + columns - rest, rest);
        total = join(total, hn::IfThenElse(FirstLanes(rest), last, identity));
      }
      out[r] = JoinLanes(op, total);
    }
  });
}

HWY_FLATTEN void JoinColumns(Reduction op, const float* in, float* out, int64_t rows,
                             int64_t columns, int64_t stride) {
  // A band of rows at a time, each of them read in order, which the prefetcher can follow.
  constexpr int64_t kBand = 32;
  WithJoin(op, [&](Vec identity, const auto& join) {
    for (int64_t row = 0; row == 0 || row < rows; row += kBand) {
      for (int64_t i = 0; i < columns; i += kLanes) {
        const int64_t n = std::min(kLanes, columns - i);
        const float* top = in + row * stride + i;
        const Vec band = JoinVectors(identity, join, std::min(kBand, rows - row),
                                     [&](int64_t r) { return Load(top + r * stride, n); });
        Store(row == 0 ? band : join(Load(out + i, n), band), out + i, n);
      }
    }
  });
}

int64_t FindFirst(const float* in, int64_t count, float value) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Vec v = Load(in + i);
    if (!hn::AllFalse(kFloats, hn::Or(v == Splat(value), hn::IsNaN(v)))) break;
  }
  while (i < count && in[i] != value && !std::isnan(in[i])) ++i;
  return i;
}

HWY_FLATTEN void SearchColumns(Reduction op, const float* in, int32_t* out, int64_t rows,
                               int64_t columns, int64_t stride) {
  const Vec sign = Splat(op == Reduction::kMaximum ? 1 : -1);
  ForEachVector(columns, [&](int64_t first, int64_t n) {
    const auto load = [&](int64_t row) { return sign * Load(in + row * stride + first, n); };
    Vec best = load(0);
    auto positions = hn::Zero(kInts);
    for (int64_t i = 1; i < rows; ++i) {
      const Vec value = load(i);
      const auto stays = hn::Or(value <= best, hn::IsNaN(best));
      best = hn::IfThenElse(stays, best, value);
      positions = hn::IfThenElse(hn::RebindMask(kInts, stays), positions, hn::Set(kInts, i));
    }
    int32_t lanes[kLanes];
    hn::StoreU(positions, kInts, lanes);
    std::copy_n(lanes, n, out + first);
  });
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

void ReduceRows(Reduction op, const float* in, float* out, int64_t rows, int64_t columns) {
  LODE_DISPATCH(JoinRows)(op, in, out, rows, columns);
}

void ReduceColumns(Reduction op, const float* in, float* out, int64_t rows, int64_t columns,
                   int64_t stride) {
  LODE_DISPATCH(JoinColumns)(op, in, out, rows, columns, stride);
}

int64_t Find(const float* in, int64_t count, float value) {
  return LODE_DISPATCH(FindFirst)(in, count, value);
}

void FindInColumns(Reduction op, const float* in, int32_t* out, int64_t rows, int64_t columns,
                   int64_t stride) {
  LODE_DISPATCH(SearchColumns)(op, in, out, rows, columns, stride);
}

}  // namespace lode::simd
#endif
