#include "ops/simd/arrays/elementwise.h"

#include <algorithm>
#include <cmath>

#include "tests/ops/simd/kernel_testing.h"

namespace lode::simd {
namespace {

LODE_KERNEL_TEST_SUITE(SimdElementwise);

TEST_P(SimdElementwise, CombinesArraysAndScalars) {
  for (int op = 0; op < 7; ++op) {
    for (int scalars = 0; scalars < 4; ++scalars) {
      for (const int64_t count : {0, 1, 7, 8, 9, 16, 17, 2049, op == scalars ? 140'001 : 33}) {
        const bool a_scalar = scalars % 2 == 1;
        const bool b_scalar = scalars >= 2;
        const FencedFloats a = Floats(a_scalar ? 1 : count);
        const FencedFloats b = Floats(b_scalar ? 1 : count);
        const FencedFloats separate = Floats(count);
        const FencedFloats& out = !a_scalar && Coin() ? a : separate;
        const Activation f = Activations()[Between(0, 2)];
        std::vector<double> expected(count);
        for (int64_t i = 0; i < count; ++i) {
          const double x = a[a_scalar ? 0 : i];
          const double y = b[b_scalar ? 0 : i];
          const double results[] = {
              x + y, x - y, x * y, x / y, std::max(x, y), std::min(x, y), x < 0 ? x * y : x};
          expected[i] = PlainActivation(f, results[op]);
        }
        Combine(static_cast<Arithmetic>(op), {a.data(), a_scalar}, {b.data(), b_scalar}, out.data(),
                count, f);
        EXPECT_TRUE(out.Matches(expected, 1e-6)) << op << " " << scalars << " " << count;
      }
    }
  }
}

TEST_P(SimdElementwise, CombinesAColumnWithARow) {
  for (const auto& [rows, columns] : {std::pair(1, 1), std::pair(700, 7), std::pair(3, 2050)}) {
    const FencedFloats column = Floats(rows);
    const FencedFloats row = Floats(columns);
    const FencedFloats out = Floats(rows * columns);
    for (const Activation& f : {Activation(), Activation::Relu()}) {
      std::vector<double> expected(rows * columns);
      for (int i = 0; i < rows * columns; ++i) {
        expected[i] = PlainActivation(f, column[i / columns] - row[i % columns]);
      }
      CombineRows(Arithmetic::kSubtract, {column.data(), true, 1}, {row.data()}, out.data(), rows,
                  columns, f);
      EXPECT_TRUE(out.Matches(expected, 1e-6)) << rows << " " << columns;
    }
  }
}

TEST_P(SimdElementwise, ScalesChannels) {
  for (const int64_t channels : {0, 1, 3, 8, 15, 16, 17, 100}) {
    for (const int64_t pixels : {0, 1, 2, 5, 1001}) {
      const FencedFloats in = Floats(pixels * channels);
      const FencedFloats separate = Floats(pixels * channels);
      const FencedFloats& out = Coin() ? in : separate;
      const FencedFloats offset = Floats(channels);
      const FencedFloats scale = Floats(channels);
      const FencedFloats shift = Floats(channels);
      const Activation f = Activations()[Between(0, 2)];
      std::vector<double> expected = in.Doubles();
      for (int64_t i = 0; i < std::ssize(expected); ++i) {
        const int64_t c = i % channels;
        expected[i] = PlainActivation(f, (expected[i] + offset[c]) * scale[c] + shift[c]);
      }
      ScaleChannels(in.data(), {offset.data(), scale.data(), shift.data()}, out.data(), pixels,
                    channels, f);
      EXPECT_TRUE(out.Matches(expected, 1e-6)) << pixels << " x " << channels;
    }
  }
}

TEST_P(SimdElementwise, NormalizesRows) {
  constexpr int64_t kRows = 150;
  for (const int64_t columns : {0, 1, 7, 8, 9, 16, 17, 120, 515}) {
    const FencedFloats in = Floats(kRows * columns);
    for (int64_t i = 0; i < columns; ++i) in[i] += 3;
    if (columns > 0) in[columns] = NAN;
    const FencedFloats separate = Floats(kRows * columns);
    const FencedFloats& out = Coin() ? in : separate;
    const FencedFloats scale = Floats(columns);
    const FencedFloats shift = Floats(columns);
    const FencedFloats means = Floats(kRows);
    const FencedFloats variances = Floats(kRows);
    const LayerNormOptions options{0.01F, Coin() ? scale.data() : nullptr,
                                   Coin() ? shift.data() : nullptr, means.data(), variances.data()};
    std::vector<double> expected = in.Doubles();
    std::vector<double> mean(kRows);
    std::vector<double> variance(kRows);
    for (int64_t r = 0; r < kRows; ++r) {
      double* row = expected.data() + r * columns;
      for (int64_t c = 0; c < columns; ++c) mean[r] += row[c];
      mean[r] /= static_cast<double>(columns);
      for (int64_t c = 0; c < columns; ++c) variance[r] += std::pow(row[c] - mean[r], 2);
      variance[r] /= static_cast<double>(columns);
      for (int64_t c = 0; c < columns; ++c) {
        row[c] = (row[c] - mean[r]) / std::sqrt(variance[r] + options.epsilon);
        row[c] = row[c] * (options.scale ? scale[c] : 1) + (options.shift ? shift[c] : 0);
      }
    }
    LayerNorm(in.data(), out.data(), kRows, columns, options);
    EXPECT_TRUE(out.Matches(expected, 3e-6)) << columns;
    EXPECT_TRUE(means.Matches(mean, 1e-6)) << columns;
    EXPECT_TRUE(variances.Matches(variance, 1e-6)) << columns;
  }
}

}  // namespace
}  // namespace lode::simd
