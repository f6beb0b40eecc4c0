#include <algorithm>
#include <vector>

#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Draws(const Tensor& weights, int samples, bool replacement) {
  return OpTest("multinomial")
      .Input("X", weights)
      .Attr("num_samples", samples)
      .Attr("replacement", replacement)
      .Attr("seed", 3);
}

TEST(Multinomial, DrawsInProportion) {
  const Tensor drawn = Draws(Vector({0, 1, 0, 3, 0}), 4000, true).Run({"Out"})[0];
  const auto ones = std::ranges::count(drawn.values<int64_t>(), 1);
  EXPECT_NEAR(ones, 1000, 100);
  EXPECT_EQ(std::ranges::count(drawn.values<int64_t>(), 3), 4000 - ones);
}

TEST(Multinomial, WithoutReplacementTakesEachOnceAndTheHeavierSooner) {
  constexpr int64_t kRows = 2000;
  std::vector<float> weights;
  for (int64_t row = 0; row < kRows; ++row) weights.insert(weights.end(), {1, 0, 3});
  const Tensor drawn =
      Draws(*Tensor::FromValues<float>({kRows, 3}, weights), 2, false).Run({"Out"})[0];
  int64_t heavier_first = 0;
  for (int64_t row = 0; row < kRows; ++row) {
    const int64_t first = drawn.values<int64_t>()[2 * row];
    ASSERT_EQ(drawn.values<int64_t>()[2 * row + 1], first == 0 ? 2 : 0);
    heavier_first += first == 2;
  }
  EXPECT_NEAR(heavier_first, 1500, 80);
}

TEST(Multinomial, RefusesWeightsThatCannotGiveTheSamples) {
  Draws(Vector({1, -1}), 1, true).ExpectError("must be finite and not negative");
  Draws(Vector({1, 0}), 2, false).ExpectError("has 1 weights above 0, but the samples need 2");
}

}  // namespace
}  // namespace lode::test
