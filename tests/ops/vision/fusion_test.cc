#include "tests/ops/vision/network.h"

namespace lode::test {
namespace {

class ConvFusion : public testing::Test {
 protected:
  Var Scalar() { return net_.Weights({1}, 0.5, 2); }

  Network net_;
  Var x_ = net_.Image({2, 6, 7, 9});
};

TEST_F(ConvFusion, FoldsWhatFollows) {
  const Var biased = net_.Conv(x_, 6, 5, 3) + net_.Weights({5, 1, 1});
  const Var mapped =
      (Scalar() - net_.Norm(biased, 5)) / net_.Weights({1, 5, 1, 1}, 1, 2) * Scalar();
  net_.ExpectKernels({ops::HardSwish(mapped) * Scalar() + Scalar()}, Region({"packed_conv2d"}));
  const Var spread =
      ops::Conv2dTranspose(x_, net_.Weights({6, 2, 2, 2}), {.strides = {2, 2}, .groups = 2});
  net_.ExpectKernels({ops::Sigmoid(net_.Norm(spread, 4))}, Region({"packed_conv2d"}));
}

TEST_F(ConvFusion, GivesWhatPrecedesAPassOfItsOwn) {
  const Var normalised = ops::Relu(net_.Norm(ops::Relu(net_.Conv(x_, 6, 6)), 6));
  net_.ExpectKernels({net_.Conv(normalised, 6, 4)},
                     Region({"packed_conv2d", "scale_channels", "packed_conv2d"}));
}

TEST_F(ConvFusion, AddsResidualsThatMayBroadcast) {
  const Var own = net_.Conv(x_, 6, 6, 3);
  net_.ExpectKernels({ops::Relu(own + x_)}, Region({"packed_conv2d"}));
  net_.ExpectKernels({x_ + ops::Relu(own) * 2}, Region({"packed_conv2d"}));
  const Var thin = net_.Image({1, 6, 7, 1});
  const std::vector<std::string> kernels = Region({"transpose2", "packed_conv2d"});
  net_.ExpectKernels({ops::Relu(own + thin) * 2 + 1}, kernels);
  net_.ExpectKernels({ops::Relu(net_.Conv(thin, 6, 6)) * 2 + x_}, kernels);
}

TEST_F(ConvFusion, MergesLinearConvolutionsIfThatSavesWork) {
  const auto two = [&](int64_t middle) {
    return ops::Relu(
        net_.Norm(net_.Conv(net_.Norm(net_.Conv(x_, 6, middle, 3), middle), middle, 5), 5));
  };
  net_.ExpectKernels({two(8)}, Region({"packed_conv2d"}));
  net_.ExpectKernels({two(2)}, Region({"conv_chain"}));
}

TEST_F(ConvFusion, KeepsAFetchedValue) {
  const Var sums = net_.Conv(x_, 6, 5);
  net_.ExpectKernels({sums, ops::Relu(sums)}, Region({"packed_conv2d", "transpose2", "relu"}));
}

TEST_F(ConvFusion, GatesInOnePassAndPoolsTheNarrowSide) {
  const Var wide = net_.Conv(x_, 6, 20);
  net_.ExpectKernels(
      {wide + wide * net_.Gate(wide, 20)},
      Region({"packed_conv2d", "pool2d", "packed_conv2d", "packed_conv2d", "elementwise_mul"}));
}

TEST(ConvChain, EqualsItsStages) {
  for (const Shape& shape : {Shape{2, 3, 1, 2}, Shape{3, 3, 9, 8}, Shape{1, 3, 37, 700}}) {
    Network net;
    Var y = ops::Relu(net.Norm(net.Conv(net.Image(shape), 3, 24, 3), 24));
    y = net.Conv(y, 24, 24, 5, {.strides = {2, 2}, .paddings = {}, .groups = 24});
    y = ops::HardSwish(net.Conv(y, 24, 10)) * 2 + 1;
    y = net.Conv(y, 10, 10, 3, {.paddings = {4, 1, 2, 2}, .dilations = {2, 1}, .groups = 10});
    y = ops::Relu(ops::Conv2dTranspose(y, net.Weights({10, 3, 2, 2}), {.strides = {2, 2}}));
    y = ops::Conv2dTranspose(y, net.Weights({3, 2, 3, 1}), {.strides = {2, 1}, .paddings = {1, 0}});
    y = ops::Sigmoid(ops::Conv2dTranspose(y, net.Weights({2, 1, 2, 2}), {.strides = {2, 2}}));
    net.ExpectKernels({y}, {"transpose2", "conv_chain"});
  }
}

TEST(ConvChain, EndsAtALargePointwiseFilter) {
  for (const int64_t height : {3, 20}) {
    Network net;
    const Var x = net.Image({1, 130, height, 6});
    const Var spread = net.Conv(x, 130, 130, 3, {.paddings = {}, .groups = 130});
    const Var mixed = ops::Relu(net.Conv(spread, 130, 140));
    net.ExpectKernels({net.Conv(mixed, 140, 2)}, Region({"conv_chain", "packed_conv2d"}));
  }
}

TEST(ConvChain, EndsWithAResidual) {
  Network net;
  const Var x = net.Image({2, 8, 11, 5});
  const Var wide =
      net.Conv(ops::Relu(net.Conv(x, 8, 24)), 24, 24, 3, {.paddings = {}, .groups = 24});
  net.ExpectKernels({x + net.Conv(wide, 24, 8)}, Region({"conv_chain"}));
}

}  // namespace
}  // namespace lode::test
