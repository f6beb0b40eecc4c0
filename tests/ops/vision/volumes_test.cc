#include "tests/support/op_test.h"

namespace lode::test {
namespace {

Tensor Reshaped(const Tensor& tensor, const Shape& shape) {
  return Tensor::FromMemory(tensor.dtype(), shape, tensor.memory());
}

// The same values with an axis of size 1 inserted.
Tensor Deepened(const Tensor& tensor, int axis) {
  const Shape& shape = tensor.shape();
  return Reshaped(tensor, shape.Slice(0, axis).Append(1).Append(shape.dims().subspan(axis)));
}

// A volume that is flat along any one axis is an image, whose ops have tests of their own.
TEST(Conv3dTranspose, OfFlatVolumesIsConv2dTranspose) {
  for (const bool last : {false, true}) {
    const Tensor x = Random(last ? Shape{2, 5, 6, 4} : Shape{2, 4, 5, 6});
    const Tensor filter = Random({4, 2, 3, 2}, 1);
    const auto configured = [&](OpTest op, int flat) {
      const auto with = [&](std::vector<int32_t> values, int32_t neutral) {
        if (flat >= 0) values.insert(values.begin() + flat, neutral);
        return values;
      };
      op.Ints("output_padding", with({1, 0}, 0));
      return op.Ints("strides", with({2, 1}, 1))
          .Ints("dilations", with({1, 2}, 1))
          .Ints("paddings", with({1, 2}, 0))
          .Attr("groups", 2)
          .Attr("data_format", last ? "NHWC" : "NCHW");
    };
    const Tensor image = configured(OpTest("conv2d_transpose"), -1)
                             .Input("Input", x)
                             .Input("Filter", filter)
                             .Run({"Output"})[0];
    for (int flat = 0; flat < 3; ++flat) {
      const int axis = flat + (last ? 1 : 2);
      configured(OpTest("conv3d_transpose"), flat)
          .Input("Input", Deepened(x, axis))
          .Input("Filter", Deepened(filter, flat + 2))
          .Expect(Deepened(image, axis));
    }
  }
}

TEST(Conv3dTranspose, SpreadsAlongAllThreeAxesAndChecksItsFilter) {
  const Tensor cube = Iota({1, 1, 2, 2, 2});
  const OpTest op = OpTest("conv3d_transpose").Input("Input", Dense({1, 1, 1, 1, 1}, {1}));
  OpTest(op).Input("Filter", cube).Expect(cube);
  OpTest(op).Input("Filter", Iota({2, 1, 1, 1, 1})).ExpectError("the input has 1 channels");
  OpTest(op).Input("Filter", cube).Ints("strides", {1, 1}).ExpectError("'strides'");
  OpTest(op).Input("Filter", cube).Attr("groups", 0).ExpectError("'groups'");
}

TEST(Interpolate, BlendsAlongOneOrThreeAxes) {
  const OpTest line = OpTest("linear_interp_v2").Input("X", Dense({1, 1, 2}, {0, 4}));
  OpTest(line).Attr("out_w", 3).Expect(Dense({1, 1, 3}, {0, 2, 4}));
  OpTest(line)
      .Floats("scale", {2})
      .Attr("align_corners", false)
      .Attr("align_mode", 0)
      .Expect(Dense({1, 1, 4}, {0, 1, 3, 4}));
  line.ExpectError("width would be -1");
  OpTest("trilinear_interp_v2")
      .Input("X", Iota({1, 2, 2, 2, 1}))
      .Input("OutSize", Vector<int32_t>({3, 1, 3}))
      .Attr("data_layout", "NHWC")
      .Expect(Dense({1, 3, 1, 3, 1}, {0, 0.5, 1, 2, 2.5, 3, 4, 4.5, 5}));
}

TEST(LinearInterp, ALoneOutputIsTheFirstElementOrAsInPaddle3TheCentre) {
  OpTest op("linear_interp_v2");
  op.Input("X", Iota({1, 1, 4}))
      .Attr("out_w", 1)
      .Attr("align_corners", false)
      .Attr("align_mode", 0);
  op.Expect(Dense({1, 1, 1}, {0}));
  op.Attr("centre_lone_output", true).Expect(Dense({1, 1, 1}, {1.5}));
}

}  // namespace
}  // namespace lode::test
