#include <numbers>

#include "tests/support/op_test.h"

namespace lode::test {
namespace {

TEST(Atan2, GivesTheAngleInEachQuadrant) {
  constexpr float kEighth = std::numbers::pi_v<float> / 4;
  OpTest("atan2")
      .Input("X1", Dense({2, 3}, {2, 2, 2, -2, -2, -2}))
      .Input("X2", Dense({2, 3}, {2, 0, -2, 2, 0, -2}))
      .Expect(
          Dense({2, 3}, {kEighth, 2 * kEighth, 3 * kEighth, -kEighth, -2 * kEighth, -3 * kEighth}));
}

TEST(Atan2, OfIntegersIsFloat64) {
  OpTest("atan2")
      .Input("X1", Vector<int64_t>({0, 0}))
      .Input("X2", Vector<int64_t>({0, -1}))
      .Expect(Vector<double>({0, std::numbers::pi}));
}

}  // namespace
}  // namespace lode::test
