// Programs that only a damaged file holds.
#include "tests/ops/vision/network.h"
#include "tests/support/op_test.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

constexpr int32_t kLargestInt = std::numeric_limits<int32_t>::max();

TEST(DamagedImages, AnEmptyFilterOfAnySizeTakesNoTime) {
  constexpr int64_t kSide = 1 << 20;
  Network net;
  const Var filter = net.Feed(Dense({1, 0, kSide, kSide}, {}));
  net.ExpectSameResults({ops::Conv2d(net.Feed(Dense({1, 0, kSide, kSide}, {})), filter)});
}

TEST(DamagedImages, TheLargestSizeDoesNotOverflowWhileBuilding) {
  for (const char* algorithm : {"SAME", "VALID"}) {
    ProgramBuilder b;
    const Var x = ops::FillConstant(b, {0, 1, 1, INT64_MAX});
    const Var y = ops::Pool2d(
        x, {.ksize = {1, 9}, .strides = {1, 4}, .padding_algorithm = algorithm, .ceil_mode = true});
    if (b.status().ok()) {
      EXPECT_GT(y.shape()[3], INT64_MAX / 8);
    } else {
      EXPECT_ERROR(b.status(), "too large");
    }
  }
}

TEST(DamagedImages, AChainHidesNoVastImage) {
  const auto reach = [](bool spread) {
    Network net;
    const Var x = net.Image({1, 2, 2, 1});
    const Var vast =
        spread ? ops::Conv2dTranspose(x, net.Weights({2, 2, 1, 1}), {.strides = {4000, 1}})
               : net.Conv(x, 2, 2, 1, {.paddings = {2000, 0}});
    const Var y = net.Conv(ops::Relu(vast), 2, 2, 1, {.strides = {2000, 1}, .paddings = {}});
    net.ExpectKernels({y}, Region({"packed_conv2d", "packed_conv2d"}));
  };
  reach(/*spread=*/false);
  reach(/*spread=*/true);
}

TEST(DamagedImages, AnOutputSizeThatStaysUnknownIsRefused) {
  ProgramBuilder b;
  const Var filter = b.Parameter({1, 1, 1, 1});
  const Var unsized =
      ops::Conv2dTranspose(b.Input("x", {1, 1, 2, 2}), filter, {.output_size = {INT64_MIN, 2}});
  // In a chain, this size would be all that the run checks.
  const Var sized = ops::Conv2dTranspose(unsized, filter, {.output_size = {2, 2}});
  EXPECT_ERROR(Runnable(b, {sized}).Try({{"x", Iota({1, 1, 2, 2})}}), "negative size");
}

TEST(DamagedImages, StatisticsThatDisagreeAreNotFolded) {
  OpTest("batch_norm")
      .Input("X", Iota({1, 2, 2, 3}))
      .Weight("Mean", Iota({1}))
      .Weight("Variance", Iota({3}))
      .Attr("data_layout", "NHWC")
      .ExpectError("input Mean has shape [1]");
}

TEST(DamagedImages, ABackwardOpIsNotMovedBeforeItsAttributesAreChecked) {
  ProgramBuilder b;
  const Var image = ops::Pool2d(b.Input("x", {1, 1, 2, 2}));
  const Var starts = b.Input("starts", {1}, DType::kInt64);
  const std::vector<int64_t> wild = {kLargestInt};
  const Var d_x = b.AppendOp(
      "slice_backward", {{"Input", {image}}, {"Out@GRAD", {image}}, {"StartsTensor", {starts}}},
      {{"axes", wild}, {"starts", wild}, {"ends", wild}})[0][0];
  EXPECT_ERROR(
      Runnable(b, {d_x}).Try({{"x", Iota({1, 1, 2, 2})}, {"starts", Vector<int64_t>({0})}}),
      "axis");
}

}  // namespace
}  // namespace lode::test
