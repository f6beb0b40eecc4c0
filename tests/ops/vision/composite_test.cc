#include "executor/plan.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

TEST(AffineChannel, MapsEachChannel) {
  const auto affine = OpTest("affine_channel")
                          .Input("X", Iota({1, 2, 1, 2}))
                          .Weight("Scale", Vector({2, 3}))
                          .Weight("Bias", Vector({0, 1}));
  OpTest(affine).Attr("data_layout", "NCHW").Expect(Dense({1, 2, 1, 2}, {0, 2, 7, 10}));
  OpTest(affine).Attr("data_layout", "NHWC").Expect(Dense({1, 2, 1, 2}, {0, 4, 4, 10}));
}

TEST(Bicubic, WeighsFourNeighbours) {
  const auto resize = OpTest("bicubic_interp_v2").Attr("out_h", 1).Attr("out_w", 5);
  const std::vector<float> resized = {0, 0.59375, 1, 0.59375, 0};
  OpTest(resize).Input("X", Dense({1, 1, 1, 3}, {0, 1, 0})).Expect(Dense({1, 1, 1, 5}, resized));
  OpTest(resize)
      .Input("X", Dense({1, 1, 3, 1}, {0, 1, 0}))
      .Attr("data_layout", "NHWC")
      .Expect(Dense({1, 1, 5, 1}, resized));
  OpTest(resize)
      .Input("X", Dense({1, 1, 1, 2}, {0, 1}))
      .Attr("out_w", 4)
      .Attr("align_corners", false)
      .Expect(Dense({1, 1, 1, 4}, {-0.1054688, 0.2265625, 0.7734375, 1.1054688}));
}

TEST(Conv3d, SlidesAlongTheDepth) {
  const auto conv = OpTest("conv3d").Weight("Filter", Dense({1, 1, 2, 1, 1}, {1, 10}));
  const Tensor x = Iota({1, 1, 3, 1, 2});
  OpTest(conv)
      .Input("Input", x)
      .ExpectOutputs({{"Output", Dense({1, 1, 2, 1, 2}, {20, 31, 42, 53})}});
  OpTest(conv)
      .Input("Input", x)
      .Ints("paddings", {1, 0, 0})
      .Ints("strides", {2, 1, 2})
      .Ints("dilations", {2, 1, 1})
      .ExpectOutputs({{"Output", Dense({1, 1, 2, 1, 1}, {20, 2})}});
  OpTest(conv)
      .Input("Input", Iota({1, 3, 1, 2, 1}))
      .Attr("data_format", "NDHWC")
      .ExpectOutputs({{"Output", Dense({1, 2, 1, 2, 1}, {20, 31, 42, 53})}});
  OpTest(conv)
      .Input("Input", x)
      .Attr("padding_algorithm", "SAME")
      .Expect(Dense({1, 1, 3, 1, 2}, {20, 31, 42, 53, 4, 5}));
  OpTest(conv).Input("Input", Iota({1, 1, 1, 1, 2})).ExpectError("index 1");
  OpTest("conv3d")
      .Input("Input", Iota({1, 2, 2, 1, 1}))
      .Input("Filter", Dense({2, 1, 2, 1, 1}, {1, 10, 2, 20}))
      .Attr("groups", 2)
      .Expect(Dense({1, 2, 1, 1, 1}, {10, 64}));
}

TEST(Lrn, DividesByNeighbouringChannels) {
  const auto lrn =
      OpTest("lrn").Attr("n", 3).Attr("k", 1.0f).Attr("alpha", 1.0f).Attr("beta", 1.0f);
  const std::vector<float> divided = {1 / 6.0, 2 / 15.0, 3 / 14.0};
  OpTest(lrn).Input("X", Dense({1, 3, 1, 1}, {1, 2, 3})).Expect(Dense({1, 3, 1, 1}, divided));
  OpTest(lrn)
      .Input("X", Dense({1, 1, 1, 3}, {1, 2, 3}))
      .Attr("data_format", "NHWC")
      .Expect(Dense({1, 1, 1, 3}, divided));
}

TEST(Pool3d, PoolsAllThreeAxes) {
  const auto pool = OpTest("pool3d").Ints("ksize", {2, 1, 2});
  OpTest(pool)
      .Input("X", Iota({1, 1, 3, 1, 2}))
      .Attr("pooling_type", "max")
      .Expect(Dense({1, 1, 2, 1, 1}, {3, 5}));
  OpTest(pool)
      .Input("X", Iota({1, 2, 1, 2, 2}))
      .Attr("pooling_type", "avg")
      .Attr("data_format", "NDHWC")
      .Expect(Dense({1, 1, 1, 1, 2}, {3, 4}));
  OpTest(pool).Input("X", Iota({1, 1, 3, 1, 2})).Ints("strides", {1, 1}).ExpectError("needs 3");
}

}  // namespace
}  // namespace lode::test
