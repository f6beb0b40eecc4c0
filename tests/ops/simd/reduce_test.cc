#include "ops/simd/arrays/reduce.h"

#include <algorithm>
#include <cmath>

#include "tests/ops/simd/kernel_testing.h"

namespace lode::simd {
namespace {

LODE_KERNEL_TEST_SUITE(SimdReduce);

double PlainReduction(Reduction op, const float* in, int64_t count, int64_t stride) {
  double total = in[0];
  for (int64_t i = 1; i < count; ++i) {
    const double x = in[i * stride];
    total = op == Reduction::kSum || std::isnan(x) ? total + x
            : op == Reduction::kMaximum            ? std::max(total, x)
                                                   : std::min(total, x);
  }
  return total;
}

TEST_P(SimdReduce, ReducesRowsAndColumns) {
  for (const Reduction op : {Reduction::kSum, Reduction::kMaximum, Reduction::kMinimum}) {
    for (const int64_t rows : {1, 5, 33}) {
      for (const int64_t columns : {1, 7, 16, 17, 64, 99}) {
        const FencedFloats in = Floats(rows * columns);
        if (Coin()) in[Between(0, rows * columns - 1)] = NAN;
        std::vector<double> by_row(rows);
        std::vector<double> by_column(columns);
        for (int64_t r = 0; r < rows; ++r)
          by_row[r] = PlainReduction(op, &in[r * columns], columns, 1);
        for (int64_t c = 0; c < columns; ++c)
          by_column[c] = PlainReduction(op, &in[c], rows, columns);
        const FencedFloats row_results = Floats(rows);
        const FencedFloats column_results = Floats(columns);
        ReduceRows(op, in.data(), row_results.data(), rows, columns);
        ReduceColumns(op, in.data(), column_results.data(), rows, columns, columns);
        EXPECT_TRUE(row_results.Matches(by_row, 1e-5)) << rows << " " << columns;
        EXPECT_TRUE(column_results.Matches(by_column, 1e-5)) << rows << " " << columns;
      }
    }
  }
}

TEST_P(SimdReduce, FindsTheFirstMatchOrNaN) {
  constexpr int64_t kCount = 41;
  const FencedFloats in = Floats(kCount);
  EXPECT_EQ(Find(in.data(), kCount, 2), kCount);
  for (int64_t i = kCount - 1; i >= 0; --i) {
    in[i] = Coin() ? 2 : NAN;
    EXPECT_EQ(Find(in.data(), kCount, 2), i);
  }
}

}  // namespace
}  // namespace lode::simd
