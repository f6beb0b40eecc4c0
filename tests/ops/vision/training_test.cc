#include "executor/plan.h"
#include "ops/layers/layers.h"
#include "ops/transforms/export/export.h"
#include "tests/ops/vision/network.h"

namespace lode::test {
namespace {

TEST(Training, TheBackwardPassStaysChannelsLast) {
  Network net(/*training=*/true);
  Var x = net.Feed(Random({2, 3, 8, 8}), /*known_axes=*/3);
  x = ops::Relu(net.Conv(x, 3, 16, 3) + net.Weights({16, 1, 1}));
  x = ops::Pool2d(x, {.ksize = {2, 2}, .strides = {2, 2}});
  x = ops::Relu(net.Norm(net.Conv(x, 16, 8, 3), 8));
  x = ops::Pool2d(x, {.pooling_type = "avg", .global_pooling = true});
  net.ExpectKernels(net.GradientsOf({x}),
                    {"transpose2", "pack_filter", "packed_conv2d", "pool2d", "pack_filter",
                     "packed_conv2d", "batch_norm", "relu", "pool2d", "fill_any_like",
                     "pool2d_backward", "relu_backward", "batch_norm_backward", "conv2d_backward",
                     "pool2d_backward", "relu_backward", "unbroadcast", "conv2d_backward"});
}

TEST(Training, BackwardOpsMoveWithTheirForwardOps) {
  using Layer = std::function<Var(Var, Network&)>;
  const std::vector<Layer> layers = {
      [](Var x, Network&) { return ops::Softmax(x, {.axis = 1}); },
      [](Var x, Network&) {
        return ops::ReduceMean(x, {.dim = {2, 3}});
      },
      [](Var x, Network&) { return ops::ReduceMax(x, {.dim = {1}, .keep_dim = true}); },
      [](Var x, Network&) { return ops::Split(x, 2, {.axis = 1})[1]; },
      [](Var x, Network&) {
        return ops::Slice(x, {1, 3}, {1, 2}, {3, 5});
      },
      [](Var x, Network&) {
        return ops::Pad(x, {0, 0, 1, 0, 0, 2, 3, 1});
      },
      [](Var x, Network&) {
        return ops::Pad2d(x, {1, 2, 0, 3}, {.mode = "reflect"});
      },
      [](Var x, Network&) { return ops::PixelShuffle(x, 2); },
      [](Var x, Network&) { return ops::BilinearInterpV2(x, {.out_h = 4, .out_w = 9}); },
      [](Var x, Network& net) { return ops::InstanceNorm(x, {.scale = net.Weights({4})}); },
      [](Var x, Network& net) { return ops::GroupNorm(x, 2, {.bias = net.Weights({4})}); },
      [](Var x, Network& net) { return ops::Prelu(x, net.Weights({4}), {.mode = "channel"}); },
      [](Var x, Network& net) {
        return ops::ElementwiseMul(x, net.Weights({4, 5}), {.axis = 1});
      },
      [](Var x, Network& net) {
        return net.Weights({6}) * x - net.Weights({}) + net.Weights({5, 1});
      },
  };
  for (size_t i = 0; i < layers.size(); ++i) {
    SCOPED_TRACE(i);
    Network net(/*training=*/true);
    const Var y = layers[i](net.Conv(net.Weights({2, 3, 5, 6}), 3, 4), net);
    net.ExpectSameResults(net.GradientsOf({ops::Sin(y)}), {1e-4, 1e-4});
  }
}

TEST(Training, TheFirstOfEqualMaximaGetsTheGradient) {
  ProgramBuilder builder;
  const Var x = builder.Input("x", {1, 1, 2, 2});
  builder.StopGradient(x, false);
  const Program program = Must(builder.Build(Gradients({ops::Pool2d(x, {.ksize = {2, 2}})}, {x})));
  for (const bool optimize : {false, true}) {
    Scope scope;
    const TensorMap feeds = {{"x", Dense({1, 1, 2, 2}, {0, 5, 5, 5})}};
    EXPECT_TRUE(Near(Must(RunOnce(program, scope, feeds, {.optimize = optimize}))[0],
                     Dense({1, 1, 2, 2}, {0, 1, 0, 0})));
  }
}

TEST(Training, BatchNormWritesItsStatisticsOnlyInTraining) {
  ProgramBuilder builder;
  const Var sums =
      nn::Conv2d(builder.Input("x", {2, 1, 1, 1}), 1, {1},
                 {.use_bias = false, .weight = {.initializer = Initializer::Constant(2)}});
  const Program training = Must(builder.Build({nn::BatchNorm(sums, {.epsilon = 0,
                                                                    .mean = {"mean"},
                                                                    .variance = {"variance"},
                                                                    .is_test = false,
                                                                    .momentum = 0.5})}));
  Scope scope;
  ASSERT_OK(RunOnce(builder.startup(), scope, {}));
  const TensorMap feeds = {{"x", Dense({2, 1, 1, 1}, {1, 4})}};
  const Plan step = Must(Plan::Compile(training));
  const Plan test = Must(Plan::Compile(ForTest(training)));
  for (const auto& [mean, variance] : {std::pair(2.5F, 5.0F), std::pair(3.75F, 7.0F)}) {
    EXPECT_TRUE(Near(Must(step.Run(scope, feeds))[0], Dense({2, 1, 1, 1}, {-1, 1})));
    const float deviation = std::sqrt(variance);
    EXPECT_TRUE(Near(Must(test.Run(scope, feeds))[0],
                     Dense({2, 1, 1, 1}, {(2 - mean) / deviation, (8 - mean) / deviation})));
    EXPECT_TRUE(Near(scope.Find("mean")->tensor, Vector({mean})));
    EXPECT_TRUE(Near(scope.Find("variance")->tensor, Vector({variance})));
  }
  for (const StepReport& launch : Must(test.Report(feeds)).steps) {
    EXPECT_TRUE(launch.view || launch.kernel == "packed_conv2d") << launch.kernel;
  }
}

}  // namespace
}  // namespace lode::test
