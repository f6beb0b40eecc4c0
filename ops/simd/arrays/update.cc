#include "ops/simd/arrays/update.h"

#include <limits>

#include "ops/simd/base/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/arrays/update.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// The moment of a weight whose gradient stays zero would sink into the subnormal numbers and stay
// there, and some processors take a hundred times as long over those.
HWY_INLINE Vec Decayed(Vec moment, float beta) {
  const Vec least = Splat(std::numeric_limits<float>::min() * 1e4F);
  return hn::IfThenZeroElse(hn::Abs(moment) < least, moment) * Splat(beta);
}

// Updates `n` elements from `at` on.
template <UpdateKind kKind>
HWY_INLINE void UpdateVector(const UpdateRule<float>& rule, const UpdateArrays<float>& arrays,
                             Vec gradient, int64_t at, int64_t n) {
  using enum UpdateKind;
  Vec direction = gradient;
  if constexpr (kKind == kMomentum || kKind == kNesterov) {
    const Vec velocity = Decayed(Load(arrays.first + at, n), rule.beta1) + gradient;
    Store(velocity, arrays.first + at, n);
    direction = kKind == kMomentum ? velocity : hn::MulAdd(velocity, Splat(rule.beta1), gradient);
  } else if constexpr (kKind == kAdagrad) {
    const Vec squares = hn::MulAdd(gradient, gradient, Load(arrays.first + at, n));
    Store(squares, arrays.first + at, n);
    direction = gradient / (hn::Sqrt(squares) + Splat(rule.epsilon));
  } else if constexpr (kKind == kAdam) {
    const Vec first = hn::MulAdd(Splat(1 - rule.beta1), gradient,
                                 Decayed(Load(arrays.first + at, n), rule.beta1));
    const Vec second = hn::MulAdd(Splat(1 - rule.beta2) * gradient, gradient,
                                  Decayed(Load(arrays.second + at, n), rule.beta2));
    Store(first, arrays.first + at, n);
    Store(second, arrays.second + at, n);
    direction = first / (hn::Sqrt(second) + Splat(rule.epsilon));
  }
  const Vec kept = Load(arrays.parameter + at, n) * Splat(rule.kept);
  Store(hn::NegMulAdd(Splat(rule.rate), direction, kept), arrays.parameter + at, n);
}

template <UpdateKind kKind>
HWY_FLATTEN void UpdateAs(const UpdateRule<float> rule, const UpdateArrays<float> arrays,
                          int64_t begin, int64_t end) {
  // A large table is not in the cache, and the hardware cannot guess which rows come next.
  constexpr int64_t kLookAhead = 8;
  const bool dense = arrays.rows == nullptr;
  const int64_t length = dense ? end - begin : arrays.width;
  for (int64_t row = begin; row < end; row += dense ? length : 1) {
    if (!dense && row + kLookAhead < end) {
      for (const float* table : {arrays.parameter, arrays.first, arrays.second}) {
        if (table != nullptr)
          __builtin_prefetch(table + arrays.rows[row + kLookAhead] * arrays.stride, 1);
      }
    }
    const float* gradient = arrays.gradient + row * arrays.width;
    const int64_t start = dense ? row : arrays.rows[row] * arrays.stride;
    ForEachVector(length, [&](int64_t i, int64_t n) {
      UpdateVector<kKind>(rule, arrays, Load(gradient + i, n), start + i, n);
    });
  }
}

void UpdateRange(const UpdateRule<float>& rule, const UpdateArrays<float>& arrays, int64_t begin,
                 int64_t end) {
  using enum UpdateKind;
  constexpr decltype(&UpdateAs<kSgd>) kByKind[] = {UpdateAs<kSgd>, UpdateAs<kMomentum>,
                                                   UpdateAs<kNesterov>, UpdateAs<kAdagrad>,
                                                   UpdateAs<kAdam>};
  kByKind[static_cast<int>(rule.kind)](rule, arrays, begin, end);
}

HWY_FLATTEN void AddEachRow(const float* terms, const int64_t* rows, int64_t count, int64_t width,
                            float* sums) {
  for (int64_t row = 0; row < count; ++row, terms += width) {
    if (rows[row] < 0) continue;
    float* sum = sums + rows[row] * width;
    ForEachVector(width, [&](int64_t i, int64_t n) {
      Store(Load(sum + i, n) + Load(terms + i, n), sum + i, n);
    });
  }
}

// In short runs, which keep the rounding small and overlap with one another.
HWY_FLATTEN double AddSquares(const float* values, int64_t count) {
  constexpr int64_t kRun = 32 * kLanes;
  double total = 0;
  for (int64_t start = 0; start < count; start += kRun) {
    Vec sum = Splat(0);
    ForEachVector(std::min(kRun, count - start), [&](int64_t i, int64_t n) {
      const Vec value = Load(values + start + i, n);
      AddProduct(sum, value, value);
    });
    total += SumOfLanes(sum);
  }
  return total;
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

void Update(const UpdateRule<float>& rule, const UpdateArrays<float>& arrays, int64_t begin,
            int64_t end) {
  LODE_DISPATCH(UpdateRange)(rule, arrays, begin, end);
}

void AddToRows(const float* terms, const int64_t* rows, int64_t count, int64_t width, float* sums) {
  LODE_DISPATCH(AddEachRow)(terms, rows, count, width, sums);
}

double SumOfSquares(const float* values, int64_t count) {
  return LODE_DISPATCH(AddSquares)(values, count);
}

}  // namespace lode::simd
#endif
