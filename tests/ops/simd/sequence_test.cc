#include "ops/simd/arrays/sequence.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/ops/simd/kernel_testing.h"

namespace lode::simd {
namespace {

LODE_KERNEL_TEST_SUITE(SimdSequence);

double PlainPool(const RowPooling& p, int64_t s, int64_t column) {
  using enum RowPooling::Kind;
  std::vector<double> values;
  for (int64_t row = p.offsets[s]; row < p.offsets[s + 1]; ++row) {
    const int64_t index = p.ids != nullptr ? p.ids[row * p.id_stride] : row;
    values.push_back(index == p.zero_id ? 0 : p.rows[index * p.width + column]);
  }
  if (values.empty()) return p.empty_value;
  if (p.kind == kMax) return std::ranges::max(values);
  if (p.kind == kFirst || p.kind == kLast) return p.kind == kFirst ? values.front() : values.back();
  const double power = p.kind == kAverage ? 1 : p.kind == kSqrt ? 0.5 : 0;
  return std::accumulate(values.begin(), values.end(), 0.0) / std::pow(values.size(), power);
}

TEST_P(SimdSequence, PoolRows) {
  using enum RowPooling::Kind;
  const std::vector<int64_t> offsets = {0, 0, 1, 6, 6, 9};
  const std::vector<int64_t> ids = {8, 0, 2, 0, 2, 0, 5, 0, 8, 0, 1, 0, 0, 0, 7, 0, 8};
  for (const auto kind : {kAverage, kSum, kSqrt, kMax, kLast, kFirst}) {
    for (const int64_t width : {0, 1, 4, 7, 8, 15, 16, 17, 64, 83}) {
      const FencedFloats rows = Floats(9 * width);
      const FencedFloats out = Floats(5 * (width + 1) - 1);
      const bool looks_up = Coin();
      const RowPooling pooling = {.kind = kind,
                                  .empty_value = 3,
                                  .offsets = offsets.data(),
                                  .sequences = 5,
                                  .rows = rows.data(),
                                  .width = width,
                                  .ids = looks_up ? ids.data() : nullptr,
                                  .id_stride = 2,
                                  .zero_id = looks_up ? 2 : -1,
                                  .out = out.data(),
                                  .out_stride = width + 1};
      std::vector<double> expected = out.Doubles();
      for (int64_t s = 0; s < 5; ++s) {
        for (int64_t i = 0; i < width; ++i)
          expected[s * (width + 1) + i] = PlainPool(pooling, s, i);
      }
      PoolRows(pooling);
      EXPECT_TRUE(out.Matches(expected, 1e-6)) << "width " << width;
    }
  }
}

TEST_P(SimdSequence, ScoreBestPaths) {
  constexpr int64_t kSteps = 4;
  for (const int64_t tags : {1, 4, 7, 8, 15, 16, 17, 59}) {
    const FencedFloats starts = Floats(tags);
    const FencedFloats transitions = Floats(tags * tags);
    const FencedFloats emissions = Floats(kSteps * tags);
    const FencedFloats scores = Floats(kSteps * tags);
    const TagChain chain = {tags, Coin() ? starts.data() : nullptr, transitions.data()};
    std::vector<double> expected = emissions.Doubles();
    for (int64_t i = 0; chain.starts != nullptr && i < tags; ++i) expected[i] += starts[i];
    for (int64_t i = tags; i < kSteps * tags; ++i) {
      const double* before = &expected[(i / tags - 1) * tags];
      double best = -1e30;
      for (int64_t from = 0; from < tags; ++from) {
        best = std::max(best, before[from] + transitions[from * tags + i % tags]);
      }
      expected[i] += best;
    }
    ScoreBestPaths(chain, emissions.data(), kSteps, scores.data());
    EXPECT_TRUE(scores.Matches(expected, 1e-6)) << tags << " tags";
  }
}

}  // namespace
}  // namespace lode::simd
