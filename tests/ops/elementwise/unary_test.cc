#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Unary(const char* type, const std::vector<float>& x, SourceLocation where = {}) {
  return OpTest(type, where).Input("X", Vector(x));
}

TEST(Unary, Activations) {
  Unary("relu", {-2, 0, 0.5, 3}).Expect(Vector({0, 0, 0.5, 3}));
  Unary("relu6", {-1, 2, 7}).Expect(Vector({0, 2, 6}));
  Unary("relu6", {-2, 0, 0.5, 3}).Attr("threshold", 2).Expect(Vector({0, 0, 0.5, 2}));
  Unary("brelu", {-2, 0, 0.5, 3})
      .Attr("t_min", -1)
      .Attr("t_max", 2)
      .Expect(Vector({-1, 0, 0.5, 2}));
  Unary("leaky_relu", {-2, 3}).Attr("alpha", 0.5).Expect(Vector({-1, 3}));
  Unary("thresholded_relu", {-2, 0, 0.5, 3}).Expect(Vector({0, 0, 0, 3}));
  Unary("elu", {-2, 3}).Attr("alpha", 2).Expect(Vector({-1.729329, 3}));
  Unary("celu", {-2, 3}).Attr("alpha", 2).Expect(Vector({-1.264241, 3}));
  Unary("selu", {-2, 3}).Expect(Vector({-1.520166, 3.152103}));
  Unary("sigmoid", {-200, 0, 1, 200}).Expect(Vector({0, 0.5, 0.7310586, 1}));
  Unary("logsigmoid", {-200, 0, 200}).Expect(Vector({-200, -0.6931472, 0}));
  Unary("hard_sigmoid", {-3, 1, 3}).Expect(Vector({0, 0.7, 1}));
  Unary("swish", {-2, 3}).Attr("beta", 2).Expect(Vector({-0.03597242, 2.992582}));
  Unary("silu", {-2, 3}).Expect(Vector({-0.2384058, 2.857722}));
  Unary("hard_swish", {-4, 1, 4}).Expect(Vector({0, 0.6666667, 4}));
  Unary("hard_swish", {-2, 1, 4})
      .Attr("threshold", 3)
      .Attr("scale", -2)
      .Attr("offset", 1)
      .Expect(Vector({0, -1, -6}));
  Unary("gelu", {-2, 0.5}).Expect(Vector({-0.04550026, 0.3457312}));
  Unary("gelu", {-2, 0.5}).Attr("approximate", true).Expect(Vector({-0.04540231, 0.345714}));
  Unary("softplus", {-2, 0.5, 200}).Attr("beta", 2).Expect(Vector({0.009074964, 0.6566308, 200}));
  Unary("softplus", {0.5, 2}).Attr("threshold", 1).Expect(Vector({0.974077, 2}));
  Unary("soft_relu", {0, 9}).Attr("threshold", 2).Expect(Vector({0.6931472, 2.126928}));
  Unary("mish", {2}).Attr("threshold", 1).Expect(Vector({1.928055}));
  Unary("mish", {-2, 0.5, 200}).Expect(Vector({-0.2525015, 0.3752452, 200}));
  Unary("softsign", {-3, 1}).Expect(Vector({-0.75, 0.5}));
  Unary("softshrink", {-2, 0, 0.5, 3}).Expect(Vector({-1.5, 0, 0, 2.5}));
  Unary("hard_shrink", {-2, 0, 0.5, 3}).Expect(Vector({-2, 0, 0, 3}));
  Unary("tanh_shrink", {-2, 0.5}).Expect(Vector({-1.035972, 0.03788284}));
  Unary("tanh", {-50, 0, 0.5}).Expect(Vector({-1, 0, 0.4621172}));
  Unary("stanh", {-2, 0.5}).Expect(Vector({-1.495702, 0.5542465}));
}

TEST(Unary, Functions) {
  Unary("exp", {0.25, 0.5}).Expect(Vector({1.284025, 1.648721}));
  Unary("expm1", {0.25, 0.5}).Expect(Vector({0.2840254, 0.6487213}));
  Unary("log", {0.25, 0.5}).Expect(Vector({-1.386294, -0.6931472}));
  Unary("log1p", {0.25, 0.5}).Expect(Vector({0.2231436, 0.4054651}));
  Unary("log2", {0.25, 0.5}).Expect(Vector({-2, -1}));
  Unary("log10", {0.25, 0.5}).Expect(Vector({-0.60206, -0.30103}));
  Unary("sqrt", {0.25, 0.5}).Expect(Vector({0.5, 0.7071068}));
  Unary("rsqrt", {0.25, 0.5}).Expect(Vector({2, 1.414214}));
  Unary("reciprocal", {0.25, 0.5}).Expect(Vector({4, 2}));
  Unary("erf", {0.25, 0.5}).Expect(Vector({0.2763264, 0.5204999}));
  Unary("sin", {0.25, 0.5}).Expect(Vector({0.247404, 0.4794255}));
  Unary("cos", {0.25, 0.5}).Expect(Vector({0.9689124, 0.8775826}));
  Unary("tan", {0.25, 0.5}).Expect(Vector({0.2553419, 0.5463025}));
  Unary("asin", {0.25, 0.5}).Expect(Vector({0.2526803, 0.5235988}));
  Unary("acos", {0.25, 0.5}).Expect(Vector({1.318116, 1.047198}));
  Unary("atan", {0.25, 0.5}).Expect(Vector({0.2449787, 0.4636476}));
  Unary("sinh", {0.25, 0.5}).Expect(Vector({0.2526123, 0.5210953}));
  Unary("cosh", {0.25, 0.5}).Expect(Vector({1.031413, 1.127626}));
  Unary("asinh", {-2}).Expect(Vector({-1.443635}));
  Unary("acosh", {2}).Expect(Vector({1.316958}));
  Unary("atanh", {0.5}).Expect(Vector({0.5493061}));
  Unary("logit", {0, 0.5, 2}).Attr("eps", 0.25).Expect(Vector({-1.098612, 0, 1.098612}));
  Unary("floor", {-2.5, 0.5, 1.25}).Expect(Vector({-3, 0, 1}));
  Unary("ceil", {-2.5, 0.5, 1.25}).Expect(Vector({-2, 1, 2}));
  Unary("trunc", {-2.5, 0.5, 1.25}).Expect(Vector({-2, 0, 1}));
  Unary("round", {-2.5, 0.5, 1.25}).Expect(Vector({-3, 1, 1}));
  Unary("abs", {-2.5, 0.5, 1.25}).Expect(Vector({2.5, 0.5, 1.25}));
  Unary("sign", {-2.5, 0.5, 1.25}).Expect(Vector({-1, 1, 1}));
  Unary("square", {-2.5, 0.5, 1.25}).Expect(Vector({6.25, 0.25, 1.5625}));
  Unary("pow", {4, 9}).Attr("factor", -0.5).Expect(Vector({0.5, 0.3333333}));
  Unary("pow", {-2, 3}).Attr("factor", 2).Expect(Vector({4, 9}));
}

TEST(Unary, PassesNaNOn) {
  for (const char* type : {"relu", "relu6", "leaky_relu", "hard_swish", "hard_sigmoid", "sigmoid",
                           "gelu", "tanh", "elu", "softplus", "abs"}) {
    Unary(type, {kNaN}).WithNoDerivative().Expect(Vector({kNaN}));
  }
}

TEST(Unary, Integers) {
  const Tensor x = Vector<int64_t>({-3, 0, 3'000'001});
  OpTest("abs").Input("X", x).Expect(Vector<int64_t>({3, 0, 3'000'001}));
  OpTest("sign").Input("X", x).Expect(Vector<int64_t>({-1, 0, 1}));
  OpTest("square").Input("X", x).Expect(Vector<int64_t>({9, 0, 9'000'006'000'001}));
  OpTest("pow")
      .Input("X", Vector<int32_t>({-3, 2}))
      .Attr("factor", 3)
      .Expect(Vector<int32_t>({-27, 8}));
  OpTest("bitwise_not").Input("X", x).Expect(Vector<int64_t>({2, -1, -3'000'002}));
  OpTest("bitwise_not").Input("X", Vector<bool>({true, false})).Expect(Vector<bool>({false, true}));
  OpTest("tanh").Input("X", x).ExpectError("must be float32 or float64");
}

TEST(Unary, TakesTheExponentFromATensor) {
  Unary("pow", {2, 3}).Input("FactorTensor", Vector({3})).Expect(Vector({8, 27}));
}

TEST(Unary, KeepsLoD) {
  OpTest("relu")
      .Input("X", Ragged({{0, 0, 2}}, {2, 1}, {-1, 1}))
      .Expect(Ragged({{0, 0, 2}}, {2, 1}, {0, 1}));
}

TEST(Unary, TakesNoElements) { Unary("gelu", {}).Expect(Vector({})); }

TEST(Predicate, Values) {
  const std::vector<float> x = {0, 2, kNaN, -kInf};
  Unary("logical_not", x).Expect(Vector<bool>({true, false, false, false}));
  Unary("isnan_v2", x).Expect(Vector<bool>({false, false, true, false}));
  Unary("isinf_v2", x).Expect(Vector<bool>({false, false, false, true}));
  Unary("isfinite_v2", x).Expect(Vector<bool>({true, true, false, false}));
  OpTest("logical_not").Input("X", Vector<bool>({true, false})).Expect(Vector<bool>({false, true}));
}

TEST(Unary, TunedDerivativesAgreeOnWholeVectors) {
  const Tensor x = Random({37}, 0, -7, 7);
  for (const char* type :
       {"relu", "relu6", "leaky_relu", "sigmoid", "silu", "tanh", "exp", "gelu"}) {
    OpTest(type).Input("X", x).Run({"Out"});
  }
  OpTest("gelu").Input("X", x).Attr("approximate", true).Run({"Out"});
}

}  // namespace
}  // namespace lode::test
