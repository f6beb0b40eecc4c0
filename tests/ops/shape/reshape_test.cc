#include "executor/plan.h"
#include "ops/ops.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Reshaping(const Shape& from, const std::vector<int32_t>& to) {
  return OpTest("reshape2").Input("X", Iota(from)).Ints("shape", to);
}

TEST(Assign, KeepsValuesAndLoD) {
  const Tensor x = WithLoD(Iota({3, 2}), {{0, 1, 3}});
  for (const char* type : {"assign", "share_data", "memcpy_d2h"})
    OpTest(type).Input("X", x).Expect(x);
}

TEST(Print, PassesItsInputOn) { OpTest("print").Input("In", Iota({2})).Expect(Iota({2})); }

TEST(Reshape, KeepsZerosAndFillsMinusOne) {
  Reshaping({2, 3, 4}, {0, -1, 2}).Expect(Iota({2, 6, 2}));
  Reshaping({1, 1}, {}).Expect(Iota({}));
  Reshaping({}, {-1, 1}).Expect(Iota({1, 1}));
  OpTest("reshape").Input("X", Iota({6})).Ints("shape", {3, 2}).Expect(Iota({3, 2}));
}

TEST(Reshape, TakesEmptyTensors) {
  Reshaping({0, 4, 6}, {0, -1}).Expect(Iota({0, 24}));
  Reshaping({0, 4}, {-1, 2}).Expect(Iota({0, 2}));
  OpTest("reshape2").Weight("X", Iota({2, 0})).Ints("shape", {0, 3}).Expect(Iota({0, 3}));
}

TEST(Reshape, TakesItsShapeFromTensors) {
  Reshaping({2, 6}, {}).Input("Shape", Vector<int32_t>({4, -1})).Expect(Iota({4, 3}));
  Reshaping({2, 6}, {12})
      .Input("ShapeTensor", Dense<int64_t>({}, {3}))
      .Input("ShapeTensor", Vector<int32_t>({-1}))
      .Expect(Iota({3, 4}));
}

TEST(Reshape, KeepsTheLoDOfUnchangedRows) {
  const Tensor x = WithLoD(Iota({3, 4}), {{0, 1, 3}});
  OpTest("reshape2")
      .Input("X", x)
      .Ints("shape", {-1, 2, 2})
      .Expect(WithLoD(Iota({3, 2, 2}), {{0, 1, 3}}));
  OpTest("reshape2").Weight("X", x).Ints("shape", {-1, 2}).Expect(Iota({6, 2}));
}

TEST(Reshape, RefusesShapesThatDoNotFit) {
  Reshaping({2, 3}, {4, -1}).ExpectError("shape [2, 3] the shape [4, -1]");
  Reshaping({2, 3}, {5}).ExpectError("the shape [5]");
  Reshaping({2, 3}, {-1, -1}).ExpectError("one -1");
  Reshaping({6}, {0, 0, -1}).ExpectError("the shape [0, 0, -1]");
  Reshaping({6}, {INT32_MAX, INT32_MAX, INT32_MAX, -1}).ExpectError("cannot give");
  Reshaping({1}, std::vector<int32_t>(10, 1)).ExpectError("more than 9");
}

TEST(Squeeze, DropsAxesOfSizeOne) {
  OpTest("squeeze2").Input("X", Iota({1, 3, 1})).Expect(Iota({3}));
  OpTest("squeeze").Input("X", Iota({1, 3, 1})).Ints("axes", {-1}).Expect(Iota({1, 3}));
  OpTest("squeeze2").Weight("X", Iota({1, 3})).Ints("axes", {0, 1}).Expect(Iota({3}));
  OpTest("squeeze2").Input("X", Iota({1})).Ints("axes", {1}).ExpectError("axis 1 is outside");
}

TEST(Squeeze, KeepsANamedAxisThatTurnsOutLonger) {
  ProgramBuilder builder;
  const Var x = builder.Input("x", {-1, -1}, DType::kFloat32);
  const Program program = Must(builder.Build({ops::Squeeze(x, {.axes = {1}})}));
  Scope scope;
  EXPECT_TRUE(Near(Must(RunOnce(program, scope, {{"x", Iota({2, 3})}}))[0], Iota({2, 3})));
}

TEST(Unsqueeze, InsertsAxesInTurn) {
  OpTest("unsqueeze2")
      .Input("X", Iota({2, 3}))
      .Ints("axes", {1, 0, -1})
      .Expect(Iota({1, 2, 1, 3, 1}));
  OpTest("unsqueeze")
      .Input("X", Iota({2}))
      .Ints("axes", {})
      .Input("AxesTensor", Vector<int32_t>({1}))
      .Expect(Iota({2, 1}));
  OpTest("unsqueeze2").Input("X", Iota({2})).Ints("axes", {2}).ExpectError("axis 2 is outside");
  OpTest("unsqueeze2")
      .Input("X", Iota({2}))
      .Ints("axes", std::vector<int32_t>(30))
      .ExpectError("more than 9");
}

TEST(Flatten, MergesAxes) {
  const Tensor x = Iota({2, 3, 4});
  OpTest("flatten2").Input("X", x).Attr("axis", 2).Expect(Iota({6, 4}));
  OpTest("flatten").Input("X", x).Attr("axis", 0).Expect(Iota({1, 24}));
  OpTest("flatten2").Input("X", x).Attr("axis", 4).ExpectError("from 0 to the rank");
  const auto range = [](const Tensor& input, int start, int stop) {
    return OpTest("flatten_contiguous_range")
        .Input("X", input)
        .Attr("start_axis", start)
        .Attr("stop_axis", stop);
  };
  range(WithLoD(x, {{0, 2}}), 1, -1).Expect(WithLoD(Iota({2, 12}), {{0, 2}}));
  range(WithLoD(x, {{0, 2}}), 0, 1).Expect(Iota({6, 4}));
  range(Iota({}), 0, -1).Expect(Iota({1}));
  range(x, 2, 1).ExpectError("comes after");
}

TEST(Reshape, RefusesAbsurdSizesForAnEmptyTensor) {
  constexpr int64_t kHalf = int64_t{1} << 32;  // Its square wraps round to 0.
  for (const std::vector<int64_t>& shape : {std::vector{kHalf, kHalf}, {0, INT64_MAX, 3}}) {
    OpTest("reshape2").Input("X", Iota({0})).Attr("shape", shape).ExpectError("too large");
  }
}

TEST(Reshape, CutsALongShapeShortInItsError) {
  OpTest("reshape2")
      .Input("X", Iota({1}))
      .Ints("shape", std::vector(1000, -2))
      .ExpectError("-2, ...]");
}

}  // namespace
}  // namespace lode::test
