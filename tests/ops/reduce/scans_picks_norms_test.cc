#include <cmath>

#include "executor/plan.h"
#include "ops/ops.h"
#include "tests/support/gradient_check.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

TEST(RunningExtreme, NotesTheLatestOfTies) {
  OpTest("cummax")
      .Input("x", Dense({2, 3}, {1, 3, 2, 5, 4, 6}))
      .ExpectOutputs({{"out", Dense({2, 3}, {1, 3, 3, 5, 5, 6})},
                      {"indices", Dense<int64_t>({2, 3}, {0, 1, 1, 0, 0, 2})}});
  OpTest("cummin")
      .Input("x", Dense<int32_t>({3, 1}, {2, 2, 3}))
      .Attr("axis", 0)
      .Attr("dtype", DType::kInt32)
      .ExpectOutputs({{"indices", Dense<int32_t>({3, 1}, {0, 1, 1})}});
  OpTest("cummax")
      .Input("x", Vector({1, kNaN, 2}))
      .WithNoDerivative()
      .Expect(Vector({1, kNaN, kNaN}));
  OpTest("cummax").Input("x", Dense({}, {4})).Expect(Dense({}, {4}));
}

TEST(Logcumsumexp, DoesNotOverflow) {
  const float two = std::log(2.0F);
  const auto scan = OpTest("logcumsumexp").Input("X", Dense({2, 2}, {200, 200, -1, -1}));
  OpTest(scan).Expect(Dense({2, 2}, {200, 200 + two, -1, two - 1}));
  OpTest(scan)
      .Attr("flatten", true)
      .Attr("reverse", true)
      .Expect(Vector({200 + two, 200, two - 1, -1}));
  OpTest("logcumsumexp")
      .Input("X", Vector({-kInf, -kInf, 0}))
      .WithNoDerivative()
      .Expect(Vector({-kInf, -kInf, 0}));
}

TEST(Logcumsumexp, MayLeaveOutItsOwnElement) {
  ProgramBuilder builder;
  const Var sums = ops::Exp(ops::Logcumsumexp(builder.Input("x", {3}), {.exclusive = true}));
  const Program program = Must(builder.Build({sums}));
  const TensorMap inputs = {{"x", Vector({0, 0, 1})}};
  Scope scope;
  EXPECT_TRUE(Near(Must(RunOnce(program, scope, inputs))[0], Vector({0, 1, 2})));
  ExpectGradients({program, inputs});
}

TEST(Kthvalue, CountsFromOne) {
  const auto kth = OpTest("kthvalue").Input("X", Dense({2, 3}, {5, 1, 3, 0, 9, 7})).Attr("k", 2);
  OpTest(kth).ExpectOutputs({{"Out", Vector({3, 7})}, {"Indices", Vector<int64_t>({2, 2})}});
  OpTest(kth).Attr("axis", 0).Attr("keepdim", true).Expect(Dense({1, 3}, {5, 9, 7}));
  OpTest(kth).Attr("k", 4).ExpectError("k is 4");
  OpTest(kth).Attr("k", 0).ExpectError("counts from 1");
}

TEST(Mode, TakesTheSmallestOfTheMostFrequent) {
  OpTest("mode")
      .Input("X", Dense<int64_t>({1, 5}, {7, 3, 7, 3, 1}))
      .ExpectOutputs({{"Out", Vector<int64_t>({3})}, {"Indices", Vector<int64_t>({3})}});
  OpTest("mode").Input("X", Dense({2, 2}, {4, 1, 2, 3})).Attr("axis", 0).Expect(Vector({2, 1}));
  OpTest("mode").Input("X", Iota({2, 0})).ExpectError("has no mode");
}

TEST(NormsOfAllElements, AreZeroDimensional) {
  OpTest("l1_norm").Input("X", Dense({1, 2}, {3, -4})).Expect(Dense({}, {7}));
  const auto dist = OpTest("dist").Input("X", Dense({2, 1}, {4, -3})).Input("Y", Vector({1}));
  OpTest(dist).Expect(Dense({}, {5}));
  OpTest(dist).Attr("p", kInf).Expect(Dense({}, {4}));
}

TEST(ClipByNorm, ShrinksOnlyWhatIsTooLong) {
  const auto clip = OpTest("clip_by_norm").Input("X", Vector({3, -4}));
  OpTest(clip).Attr("max_norm", 1.0f).Expect(Vector({0.6, -0.8}));
  OpTest(clip).Attr("max_norm", 6.0f).Expect(Vector({3, -4}));
  OpTest("clip_by_norm").Input("X", Vector({0, 0})).Attr("max_norm", 1.0f).Expect(Vector({0, 0}));
}

}  // namespace
}  // namespace lode::test
