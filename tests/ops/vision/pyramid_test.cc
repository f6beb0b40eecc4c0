#include "tests/ops/vision/network.h"

namespace lode::test {
namespace {

class Pyramid : public testing::Test {
 protected:
  // Channels last, so that no transposition shows among the kernels.
  Var Level(const Shape& shape) {
    return ops::Transpose(net_.Feed(Random(shape, ++seed_, -0.5, 0.5), /*known_axes=*/1),
                          {0, 3, 1, 2});
  }
  Var Gate(int64_t channels) {
    const Var gate = net_.Feed(Random({2, 1, 1, channels}), /*known_axes=*/3);
    return ops::Transpose(gate, {0, 3, 1, 2});
  }
  static Var Result(Var y) { return ops::Transpose(y, {0, 2, 3, 1}); }

  Network net_;
  int seed_ = 0;
};

TEST_F(Pyramid, ConvolvesBeforeUpsampling) {
  const Var up = Network::Upsample(Level({2, 3, 5, 10}), 4);
  const ops::Conv2dOptions skewed = {.paddings = {3, 0, 1, 4}, .dilations = {2, 3}};
  net_.ExpectKernels({Result(ops::Relu(net_.Norm(net_.Conv(up, 10, 7, 3), 7)))},
                     {"pyramid_conv2d"});
  net_.ExpectKernels({Result(net_.Conv(up, 10, 19, 2, skewed))}, {"pyramid_conv2d"});
  net_.ExpectKernels({Result(net_.Conv(up, 10, 4))}, {"pyramid_conv2d"});
}

TEST_F(Pyramid, TakesJoinedAndGatedLevels) {
  const Var gated = Level({2, 2, 3, 20}) * Gate(20);
  const Var joined = ops::Concat({Network::Upsample(Level({2, 4, 6, 9}), 2), Level({2, 8, 12, 3}),
                                  Network::Upsample(gated, 4)},
                                 {.axis = 1});
  net_.ExpectKernels({Result(net_.Conv(joined, 32, 5, 3))}, {"elementwise_mul", "pyramid_conv2d"});
}

TEST_F(Pyramid, TakesSumsOfExpandedLevelsThatMayBroadcast) {
  for (const Shape& middle : {Shape{2, 4, 6, 5}, Shape{1, 1, 6, 5}, Shape{2, 4, 1, 5}}) {
    Var sum = Network::Upsample(Level({1, 2, 3, 24}), 2) + net_.Conv(Level(middle), 5, 24);
    sum = net_.Conv(Level({2, 8, 12, 3}), 3, 24) * Gate(24) + Network::Upsample(sum, 2);
    net_.ExpectKernels({Result(net_.Conv(sum, 24, 6, 3))},
                       {"elementwise_mul", "matmul_v2", "pyramid_conv2d"});
  }
}

TEST_F(Pyramid, LeavesWhatWouldCostMoreOrRound) {
  const Var coarse = Level({1, 2, 3, 10});
  const Var sum = Network::Upsample(coarse, 2) + Level({1, 4, 6, 10});
  net_.ExpectKernels({Result(net_.Conv(sum, 10, 4, 3))},
                     {"nearest_interp_v2", "elementwise_add", "packed_conv2d"});
  net_.ExpectKernels({Result(net_.Conv(Network::Upsample(coarse, 2.5), 10, 4, 3))},
                     {"nearest_interp_v2", "packed_conv2d"});
  const Var smooth = ops::BicubicInterpV2(coarse, {.align_corners = false, .scale = {2, 2}});
  net_.ExpectKernels({Result(net_.Conv(smooth, 10, 4, 3))}, {"bicubic_interp_v2", "packed_conv2d"});
}

TEST_F(Pyramid, DoesNotTakeAGradientForAnUpsampling) {
  const Var x = net_.Feed(Random({1, 2, 3, 10}), /*known_axes=*/1);
  const Var d_x = net_.builder().AppendOp("nearest_interp_v2_backward",
                                          {{"X", {x}}, {"Out@GRAD", {net_.Image({1, 4, 6, 10})}}},
                                          {{"scale", std::vector<float>{2, 2}},
                                           {"align_corners", false},
                                           {"data_layout", "NHWC"}})[0][0];
  net_.ExpectKernels({net_.Conv(d_x, 10, 4, 3, {.paddings = {}, .data_format = "NHWC"})},
                     {"nearest_interp_v2_backward", "packed_conv2d"});
}

}  // namespace
}  // namespace lode::test
