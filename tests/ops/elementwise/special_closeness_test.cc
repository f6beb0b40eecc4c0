#include <algorithm>
#include <cmath>

#include "executor/plan.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

TEST(SpecialFunctions, MatchKnownValues) {
  OpTest("lgamma")
      .Input("X", Vector({0.5, 1, 5, -1.5}))
      .Expect(Vector({0.5723649, 0, 3.1780538, 0.8600470}));
  OpTest("digamma")
      .Input("X", Vector({1, 0.5, 100, -0.5}))
      .Expect(Vector({-0.5772157, -1.9635100, 4.6001619, 0.0364900}));
  OpTest("erfinv").Input("X", Vector({0, 0.5, -0.9})).Expect(Vector({0, 0.4769363, -1.1630872}));
  OpTest("digamma")
      .Input("X", Vector({0, -2, -kInf}))
      .WithNoDerivative()
      .Expect(Vector({-kInf, kNaN, kNaN}));
  OpTest("erfinv").Input("X", Vector({1, -1})).WithNoDerivative().Expect(Vector({kInf, -kInf}));
}

TEST(SpecialFunctions, ErfinvIsExactInFloat64) {
  const std::vector<double> roots = {1e-200, 1e-9, 0.3, 1, 2};
  std::vector<double> errors(roots.size());
  std::transform(roots.begin(), roots.end(), errors.begin(), [](double y) { return std::erf(y); });
  const Tensor got = OpTest("erfinv").Input("X", Vector<double>(errors)).Run({"Out"})[0];
  EXPECT_TRUE(Near(got, Vector<double>(roots), {0, 1e-13}));
}

TEST(Heaviside, GivesYAtZero) {
  OpTest("elementwise_heaviside")
      .Input("X", Vector({-2, 0, 3}))
      .Input("Y", Vector({0.5}))
      .Expect(Vector({0, 0.5, 1}));
}

TEST(NarrowIntegers, AreComparedAndCombinedAsTheyAre) {
  const Tensor x = Vector<int8_t>({-128, 0, 127});
  OpTest("less_than")
      .Input("X", x)
      .Input("Y", Vector<int8_t>({0}))
      .Expect(Vector<bool>({true, false, false}));
  OpTest("bitwise_xor")
      .Input("X", x)
      .Input("Y", Vector<int8_t>({-1}))
      .Expect(Vector<int8_t>({127, -1, -128}));
  OpTest("bitwise_not").Input("X", Vector<uint8_t>({0, 200})).Expect(Vector<uint8_t>({255, 55}));
  OpTest("sign").Input("X", Vector<int16_t>({-300, 0, 9})).Expect(Vector<int16_t>({-1, 0, 1}));
  OpTest("scale").Input("X", x).Attr("bias", 1.0f).Expect(Vector<int8_t>({-127, 1, -128}));
  OpTest("logical_not").Input("X", x).Expect(Vector<bool>({false, true, false}));
  OpTest("trunc")
      .Input("X", Vector<int32_t>({-7, INT32_MAX}))
      .Expect(Vector<int32_t>({-7, INT32_MAX}));
}

TEST(IsClose, HasNumPysRules) {
  const auto close = [](const char* type) {
    return OpTest(type)
        .Input("Input", Vector({1, 1, kInf, 1, kNaN, 0}))
        .Input("Other", Vector({1.000001, 1.1, kInf, kInf, kNaN, 5e-9}));
  };
  close("isclose").Expect(Vector<bool>({true, false, true, false, false, true}));
  close("isclose")
      .Attr("equal_nan", true)
      .Attr("atol", "0")
      .Input("Rtol", Vector<double>({0.1}))
      .Expect(Vector<bool>({true, true, true, false, true, false}));
  close("allclose").Expect(Dense<bool>({}, {false}));
  OpTest("allclose")
      .Input("Input", Iota({2}))
      .Input("Other", Iota({2}))
      .Expect(Dense<bool>({}, {true}));
  close("isclose").Attr("rtol", "wide").ExpectError("must be a number");
}

TEST(EqualAll, ComparesShapesToo) {
  const auto equal = [](const Tensor& x, const Tensor& y, bool expected) {
    OpTest("equal_all").Input("X", x).Input("Y", y).Expect(Dense<bool>({}, {expected}));
  };
  equal(Iota({2, 3}), Iota({2, 3}), true);
  equal(Iota({2, 3}), Random({2, 3}), false);
  equal(Iota({2, 3}), Iota({3, 3}), false);
  equal(Iota({1}), Iota({}), false);
}

TEST(OverflowTests, LookAtAllTheElements) {
  const Tensor x = Vector({1, kInf});
  OpTest("isfinite").Input("X", x).WithNoDerivative().Expect(Dense({}, {0}));
  Program program;
  program.blocks[0].vars["x"] = {.name = "x", .shape = {2}};
  program.blocks[0].vars["out"] = {.name = "out", .shape = {1}};
  program.feeds = {"x"};
  program.fetches = {"out"};
  for (const auto& [type, expected] :
       {std::pair("isinf", true), {"isnan", false}, {"isfinite", false}}) {
    program.blocks[0].ops = {{type, {{"X", {"x"}}}, {{"Out", {"out"}}}}};
    Scope scope;
    EXPECT_TRUE(Near(Must(RunOnce(program, scope, {{"x", x}}))[0], Vector<bool>({expected})))
        << type;
  }
}

}  // namespace
}  // namespace lode::test
