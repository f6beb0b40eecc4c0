// Rewrites on values that cancel, absorb one another, saturate or nearly overflow.
#include <array>
#include <cmath>
#include <random>

#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "tests/support/programs.h"
#include "tests/support/rewrite_test.h"

namespace lode::test {
namespace {

constexpr Tolerance kSameBits = {0, 0};

TEST(EdgeValues, AnEpsilonSurvivesTheSumBeforeIt) {
  ProgramBuilder b;
  const Var z = b.Input("z", {-1, 1});
  const Var one = b.Parameter({1, 1}, DType::kFloat32, {.initializer = Initializer::Constant(1)});
  const auto guarded = [](Var p) { return ops::Log(1 - p + 1e-8); };
  Runnable program(b, {guarded(ops::Sigmoid(z)), guarded(ops::Sigmoid(ops::Matmul(z, one))),
                       guarded(ops::Matmul(z / 32, one))});
  for (const Tensor& got : program.Run({{"z", Dense({1, 1}, {32})}})) {
    EXPECT_TRUE(Near(got, Dense({1, 1}, {std::log(1e-8F)})));
  }
}

TEST(EdgeValues, AnOriginIsTakenOffBeforeScaling) {
  ProgramBuilder b;
  const Var x = b.Input("x", {-1});
  Runnable program(b, {(x - 1.7e9) / 3600, (x - 1.7e9) * (1.0 / 3600)});
  for (const Tensor& got : program.Run({{"x", Vector({1.7e9, 1.7e9 + 128})}})) {
    EXPECT_TRUE(Near(got, Vector({0, 128.0 / 3600}), {0, 1e-6}));
  }
}

TEST(EdgeValues, AScaleThatPreventsOverflowStaysBeforeTheProduct) {
  RewriteTest test;
  const Var x = test.Feed(Random({2, 3, 3}, 1, 1e24, 1e25));
  test.ExpectSameResults({ops::Matmul(x * 1e-25, x * 1e-10), ops::Matmul(x * 1e-25, x) * 1e10});
}

TEST(EdgeValues, AGateFarFromZeroKeepsItsPlace) {
  RewriteTest test;
  const Var x = test.Feed(Vector({1e6 - 1, 1e6, 1e6 + 0.25, 1e6 + 7}));
  test.ExpectSameResults({x * ops::Relu6(x - 1e6) / 6, x * ops::HardSigmoid((x - 1e6) * 3),
                          x * ops::Sigmoid(x - 1e6 - 0.01)});
}

TEST(EdgeValues, SaturatedActivationsStayInTheirRanges) {
  ProgramBuilder b;
  const Var x = b.Input("x", {-1, 1});
  Runnable program(b, {ops::Sigmoid(x), ops::Abs(ops::Tanh(x)), ops::HardSigmoid(x),
                       ops::Softmax(ops::Concat({x, -x}, {.axis = 1}))});
  for (const Tensor& got : program.Run({{"x", Random({100000, 1}, 0, -30, 30)}})) {
    EXPECT_GE(std::ranges::min(got.values<float>()), 0);
    EXPECT_EQ(std::ranges::max(got.values<float>()), 1);
  }
}

// Elementwise arithmetic has one right answer in float32, whatever it is fused into. The products
// here are with ones, so they are exact too.
TEST(EdgeValues, RandomChainsOfArithmeticGiveTheBitsOfTheReference) {
  constexpr std::array kNumbers = {1.0,  -1.0,  0.1,  10.0, 3.0,    255.0, 0.25,
                                   1e-8, 1e-30, 1e30, 49.0, 3600.0, 1.7e9, 1 - 1e-7};
  std::vector<float> values = {0, 1e-38, 3e38, 1.7e9 + 128};
  for (const double number : kNumbers) values.insert(values.end(), {float(number), float(-number)});
  const int64_t count = std::ssize(values);
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(Cat("seed ", seed));
    std::mt19937 random(seed);
    const auto number = [&] { return kNumbers[random() % kNumbers.size()]; };
    RewriteTest test;
    Var x = test.Feed(Dense({1, 1, count, 1}, values), /*known_axes=*/1);
    if (seed % 3 == 1) x = ops::Matmul(x, test.Weight(Dense({1, 1}, {1})));
    if (seed % 3 == 2) x = ops::Relu(ops::Conv2d(x, test.Weight(Dense({1, 1, 1, 1}, {1}))));
    for (int step = 0; step < 4; ++step) {
      const auto [a, c] = std::array{number(), number()};
      // clang-format off
      switch (random() % 7) {
        case 0: x = x + a; break;
        case 1: x = x - a; break;
        case 2: x = a - x; break;
        case 3: x = x * a; break;
        case 4: x = x / a; break;
        case 5: x = ops::Relu6(x); break;
        default: x = ops::Scale(x, {.scale = float(a), .bias = float(-c), .bias_after_scale = random() % 2 == 0});
      }
      // clang-format on
    }
    test.ExpectSameResults({x}, kSameBits);
  }
}

}  // namespace
}  // namespace lode::test
