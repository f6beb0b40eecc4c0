#include "ops/simd/arrays/activation.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "tests/ops/simd/kernel_testing.h"

namespace lode::simd {
namespace {

LODE_KERNEL_TEST_SUITE(SimdActivation);

TEST_P(SimdActivation, HandlesEveryLengthInPlaceOrNot) {
  for (const Activation& f : Activations()) {
    for (const int64_t count : {0, 1, 3, 4, 7, 8, 9, 15, 16, 17, 33, 70'001}) {
      const FencedFloats in = Floats(count, 8);
      const FencedFloats out = Floats(count);
      std::vector<double> expected = in.Doubles();
      for (double& x : expected) x = PlainActivation(f, x);
      Activate(f, in.data(), out.data(), count);
      EXPECT_TRUE(out.Matches(expected, 1e-6)) << static_cast<int>(f.kind);
      Activate(f, in.data(), in.data(), count);
      EXPECT_TRUE(in.Matches(expected, 1e-6)) << static_cast<int>(f.kind);
    }
  }
}

TEST_P(SimdActivation, IsRelativelyAccurateFromTinyToHuge) {
  std::vector<float> in;
  for (int i = -70'000; i <= 4'484; ++i) {  // From 4e-31 to 88.6.
    const auto x = static_cast<float>(std::exp(i / 1000.0));
    in.insert(in.end(), {x, -x});
  }
  std::vector<float> out(in.size());
  for (const Activation& f : {Activation::Sigmoid(), Activation::Tanh(), Activation::Exp()}) {
    Activate(f, in.data(), out.data(), std::ssize(in));
    for (size_t i = 0; i < in.size(); ++i) {
      const double want = PlainActivation(f, in[i]);
      const double tolerance = std::abs(want) < FLT_MIN ? FLT_MIN : 1e-6 * std::abs(want);
      ASSERT_NEAR(out[i], want, tolerance) << static_cast<int>(f.kind) << " of " << in[i];
    }
  }
}

TEST_P(SimdActivation, FollowsTheFormulaAtTheExtremes) {
  const std::vector<float> in = {NAN,   INFINITY, -INFINITY, FLT_MAX, -FLT_MAX,
                                 1e10F, -1e10F,   88.8F,     -200,    0};
  const FencedFloats out = Floats(std::ssize(in));
  for (const Activation& f : Activations()) {
    std::vector<double> expected(in.begin(), in.end());
    for (double& x : expected) x = static_cast<float>(PlainActivation(f, x));
    Activate(f, in.data(), out.data(), std::ssize(in));
    EXPECT_TRUE(out.Matches(expected, 1e-7)) << static_cast<int>(f.kind);
  }
}

std::vector<double> PlainSoftmax(std::vector<double> values, int64_t columns) {
  for (auto row = values.begin(); row != values.end(); row += columns) {
    const double most = *std::max_element(row, row + columns);
    double sum = 0;
    for (int64_t i = 0; i < columns; ++i) sum += row[i] = std::exp(row[i] - most);
    for (int64_t i = 0; i < columns; ++i) row[i] /= sum;
  }
  return values;
}

TEST_P(SimdActivation, SoftmaxMatchesPlainLoops) {
  constexpr int64_t kRows = 37;
  for (const int64_t columns : {0, 1, 2, 7, 8, 9, 16, 17, 40, 1001}) {
    const FencedFloats in = Floats(kRows * columns, 4);
    const FencedFloats out = Floats(kRows * columns);
    if (columns > 0) {
      for (int64_t i = 0; i < columns; ++i) in[i] -= 1000;
      in[columns] = -INFINITY;
      in[2 * columns] = INFINITY;
      in[4 * columns - 1] = NAN;
      in[4 * columns] = 1e30F;
    }
    const std::vector<double> expected = PlainSoftmax(in.Doubles(), columns);
    Softmax(in.data(), out.data(), kRows, columns);
    EXPECT_TRUE(out.Matches(expected, 3e-7)) << columns;
    Softmax(in.data(), in.data(), kRows, columns);
    EXPECT_TRUE(in.Matches(expected, 3e-7)) << columns;
  }
}

}  // namespace
}  // namespace lode::simd
