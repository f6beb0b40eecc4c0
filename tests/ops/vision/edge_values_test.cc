// Fusions around convolutions, on values that cancel or dwarf their neighbours.
#include "tests/ops/vision/network.h"

namespace lode::test {
namespace {

constexpr float kOrigin = 1 << 20;

Tensor Constant(const Shape& shape, float value) {
  return Dense(shape, std::vector<float>(shape.numel(), value));
}

class ImageEdges : public testing::Test {
 protected:
  Network net_;
  Var x_ = net_.Feed(Random({2, 3, 5, 6}, 0, kOrigin - 2, kOrigin + 2), /*known_axes=*/3);
  Var mean_ = net_.Weight(Constant({3}, kOrigin));
};

TEST_F(ImageEdges, AMeanIsTakenOffBeforeAConvolutionSums) {
  const Var centred = x_ - ops::Reshape(mean_, {{1, 3, 1, 1}});
  const Var normalised = ops::BatchNorm(x_, mean_, net_.Weights({3}, 0.5, 2), {.is_test = true});
  for (const Var& input : {(x_ - kOrigin) / 3, centred * net_.Weights({3, 1, 1}), normalised}) {
    net_.ExpectSameResults({net_.Conv(input, 3, 4)});
    net_.ExpectSameResults({net_.Conv(input, 3, 4, 3)});
  }
}

TEST_F(ImageEdges, NumbersAfterAConvolutionKeepTheirOrder) {
  const Var same = ops::Conv2d(x_, net_.Weight(Constant({3, 1, 1, 1}, 1)), {.groups = 3});
  net_.ExpectSameResults({(same - kOrigin) * 0.3});
  net_.ExpectSameResults({ops::Log(1 - ops::Sigmoid(same) + 1e-8)});
}

TEST_F(ImageEdges, LevelsThatCancelAreAddedBeforeTheyAreConvolved) {
  const Var coarse = net_.Feed(Constant({1, 32, 2, 3}, -kOrigin), /*known_axes=*/3);
  const Var fine = net_.Feed(Random({1, 32, 8, 12}, 0, kOrigin - 2, kOrigin + 2), 3);
  const Var detail = fine + Network::Upsample(coarse, 4);
  const Var wide = Network::Upsample(net_.Feed(Random({1, 64, 2, 3}), /*known_axes=*/3), 4);
  net_.ExpectSameResults({net_.Conv(ops::Concat({detail, wide}, {.axis = 1}), 96, 4)});
  net_.ExpectSameResults({net_.Conv(detail, 32, 4)});
}

TEST(WinogradEdges, AHugePixelReachesOnlyItsOwnWindows) {
  for (const int position : {0, 17, 55, 98, 143}) {
    Network net;
    Tensor image = Random({1, 16, 12, 12});
    image.mutable_values<float>()[position] = 1e9;
    net.ExpectSameResults(
        {ops::Conv2d(net.Feed(image), net.Weights({20, 16, 3, 3}, 0.1, 0.3), {.paddings = {1, 1}})},
        {1e-4, 1e-5});
  }
}

}  // namespace
}  // namespace lode::test
