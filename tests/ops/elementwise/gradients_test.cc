// What finite differences cannot show: the choices at ties, and which kernels a backward pass
// takes.
#include <cstdlib>

#include "executor/plan.h"
#include "ops/autodiff/backward.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "tests/support/op_test.h"
#include "tests/support/rewrite_test.h"

namespace lode::test {
namespace {

void ExpectGradientAt(const Tensor& at, const std::function<Var(Var)>& function,
                      const Tensor& expected) {
  ProgramBuilder builder;
  const Var x = builder.Input("x", at.shape());
  builder.StopGradient(x, false);
  const Program program = Must(builder.Build(Gradients({function(x)}, {x})));
  for (const bool optimize : {false, true}) {
    Scope scope;
    EXPECT_TRUE(
        Near(Must(RunOnce(program, scope, {{"x", at}}, {.optimize = optimize}))[0], expected));
  }
}

TEST(MathGradients, TiesGoAsInPaddle) {
  const Tensor x = Vector({0, 2, 2});
  ExpectGradientAt(
      x, [](Var v) { return ops::Relu(v); }, Vector({0, 1, 1}));
  ExpectGradientAt(
      x, [](Var v) { return ops::Abs(v); }, Vector({0, 1, 1}));
  ExpectGradientAt(
      x, [](Var v) { return ops::Clip(v, {.min = 0, .max = 2}); }, Vector({0, 0, 0}));
  ExpectGradientAt(
      x, [](Var v) { return ops::ReduceMax(v); }, Vector({0, 1, 1}));
  ExpectGradientAt(
      x, [](Var v) { return ops::ReduceAmax(v); }, Vector({0, 0.5, 0.5}));
  ExpectGradientAt(
      x, [](Var v) { return ops::ElementwiseMax(v, v * 0); }, Vector({0, 1, 1}));
}

TEST(MathGradients, ALevelStretchStopsAnInfiniteGradient) {
  ExpectGradientAt(
      Vector({-1, 4}), [](Var v) { return ops::Sqrt(ops::Relu(v)); }, Vector({0, 0.25}));
  ExpectGradientAt(
      Vector({0, 0}), [](Var v) { return ops::PNorm(v); }, Vector({0, 0}));
}

TEST(MathGradients, ADenseLayerStaysFused) {
  RewriteTest test;
  const Var x = test.Feed(Random({6, 5}), /*known_axes=*/1);
  const Var weight = test.Weight(Random({5, 20}, 1));
  const Var bias = test.Weight(Random({20}, 2));
  const Var loss = ops::Mean(ops::Relu(ops::Matmul(x, weight) + bias));
  test.ExpectKernels(Gradients({loss}, {weight, bias}),
                     {"linear", "mean", "fill_any_like", "mean_backward", "relu_backward",
                      "unbroadcast", "matmul_v2"});
}

TEST(MathGradients, DenseLayersAndLossesNeedNoFallback) {
  if (std::getenv("LODE_CUDA_PLUGIN") == nullptr) GTEST_SKIP() << "there is no GPU";
  RewriteTest test;
  const DeviceGuard guard(test.builder(), "gpu");
  const Var ids = test.Feed(RandomIds({6, 1}, 4), /*known_axes=*/1);
  const Var target = test.Feed(Random({6, 4}, 3, 0, 1), /*known_axes=*/1);
  const std::vector<Var> weights = {test.Weight(Random({5, 4}, 1)), test.Weight(Random({4}, 2))};
  Var x = ops::Matmul(test.Feed(Random({6, 5}), /*known_axes=*/1), weights[0]) + weights[1];
  x = ops::LayerNorm(ops::Gelu(x) * x + x, {.scale = weights[1]}).y;
  const Var loss = ops::Sum({ops::Mean(ops::SoftmaxWithCrossEntropy(x, ids).loss),
                             ops::ReduceMax(ops::CrossEntropy(ops::Softmax(x), ids)),
                             ops::ReduceMean(ops::SigmoidCrossEntropyWithLogits(x, target)),
                             ops::Logsumexp(ops::BceLoss(ops::Sigmoid(x), target)),
                             ops::ReduceSum(ops::CosSim(x, target).out)});
  const std::vector<Var> gradients = Gradients({loss}, weights);
  EXPECT_EQ(Plan::Compile(Must(test.builder().Build(gradients)), {.strict = true}).status(),
            absl::OkStatus());
  test.ExpectSameResults(gradients);
}

TEST(MathGradients, AnUnknownSizeMayTurnOutToBeStretched) {
  ProgramBuilder builder;
  const Var x = builder.Input("x", {kUnknown, 3});
  const Var y = builder.Input("y", {kUnknown, 3});
  for (const Var& input : {x, y}) builder.StopGradient(input, false);
  const Program program = Must(builder.Build(Gradients({x - y}, {x, y})));
  Scope scope;
  const std::vector<Tensor> got =
      Must(RunOnce(program, scope, {{x.name(), Iota({1, 3})}, {y.name(), Iota({2, 3})}}));
  EXPECT_TRUE(Near(got[0], Dense({1, 3}, {2, 2, 2})));
  EXPECT_TRUE(Near(got[1], Dense({2, 3}, std::vector<float>(6, -1))));
}

TEST(MathGradients, BackwardOpsCheckWhatAFileGivesThem) {
  OpTest("unbroadcast")
      .Input("X", Iota({2, 1}))
      .Input("Like", Iota({3}))
      .ExpectError("must broadcast to that of X");
  OpTest("top_k_v2_backward")
      .Input("X", Iota({3}))
      .Input("Out@GRAD", Vector({1}))
      .Input("Indices", Vector<int64_t>({3}))
      .ExpectError("index 3 at position 0 is outside");
  OpTest("relu_backward")
      .Input("X", Iota({3}))
      .Input("Out@GRAD", Iota({3}))
      .Input("Out", Iota({2}))
      .ExpectError("input Out is float32 [2]");
}

}  // namespace
}  // namespace lode::test
