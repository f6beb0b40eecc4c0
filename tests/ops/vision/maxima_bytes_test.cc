#include "tests/support/op_test.h"

namespace lode::test {
namespace {

TEST(MaxPoolWithIndex, GivesTheFirstOfEqualMaxima) {
  const auto pool =
      OpTest("max_pool2d_with_index").Input("X", Dense({1, 1, 2, 3}, {1, 7, 2, 8, 0, 3}));
  const auto expect = [](const OpTest& op, const Shape& shape, const std::vector<float>& out,
                         const std::vector<int32_t>& mask) {
    op.ExpectOutputs({{"Out", Dense(shape, out)}, {"Mask", Dense<int32_t>(shape, mask)}});
  };
  expect(OpTest(pool).Ints("ksize", {1, 2}).Attr("adaptive", true), {1, 1, 1, 2}, {8, 7}, {3, 1});
  expect(OpTest(pool).Ints("ksize", {2, 2}).Ints("strides", {2, 2}).Ints("paddings", {0, 1}),
         {1, 1, 1, 2}, {8, 7}, {3, 1});
  expect(OpTest(pool).Ints("ksize", {2, 2}).Ints("strides", {2, 2}).Attr("ceil_mode", true),
         {1, 1, 1, 2}, {8, 3}, {3, 5});
  expect(OpTest(pool).Attr("global_pooling", true).Ints("paddings", {1, 1}), {1, 1, 1, 1}, {8},
         {3});
  expect(OpTest("max_pool3d_with_index")
             .Input("X", Dense({1, 1, 3, 1, 2}, {5, 5, 1, 2, 9, 3}))
             .Ints("ksize", {2, 1, 2}),
         {1, 1, 2, 1, 1}, {5, 9}, {0, 4});
}

TEST(Unpool, PutsValuesBack) {
  const auto unpool = [](const char* type, const Shape& shape, int last) {
    return OpTest(type)
        .Input("X", Dense(shape, {5, 6}))
        .Input("Indices", Dense<int32_t>(shape, {1, last}));
  };
  unpool("unpool", {1, 1, 1, 2}, 2)
      .Ints("ksize", {1, 2})
      .Ints("strides", {1, 2})
      .Expect(Dense({1, 1, 1, 4}, {0, 5, 6, 0}));
  unpool("unpool3d", {1, 2, 1, 1, 1}, 0)
      .Ints("ksize", {1, 1, 1})
      .Ints("output_size", {2, 1, 1})
      .Expect(Dense({1, 2, 2, 1, 1}, {0, 5, 6, 0}));
  unpool("unpool", {1, 1, 1, 2}, 3).Ints("ksize", {1, 2}).ExpectError("index 3 at position 1");
}

TEST(Maxout, TakesNeighbouringChannels) {
  const auto maxout = OpTest("maxout").Attr("groups", 2);
  OpTest(maxout).Input("X", Dense({1, 4, 1, 1}, {1, 4, 3, 2})).Expect(Dense({1, 2, 1, 1}, {4, 3}));
  OpTest(maxout)
      .Input("X", Iota({1, 2, 1, 2}))
      .Attr("axis", -1)
      .Expect(Dense({1, 2, 1, 1}, {1, 3}));
  OpTest(maxout).Input("X", Iota({1, 3, 2, 1})).ExpectError("shape");
}

TEST(ResizeOfBytes, Truncates) {
  const auto widen = [](const char* type, const Shape& shape,
                        const std::vector<uint8_t>& expected) {
    OpTest(type)
        .Input("X", Dense<uint8_t>(shape, {0, 255}))
        .Attr("out_d", 1)
        .Attr("out_h", 1)
        .Attr("out_w", 3)
        .Expect(Dense<uint8_t>(shape.With(shape.rank() - 1, 3), expected));
  };
  widen("nearest_interp_v2", {1, 1, 1, 2}, {0, 255, 255});
  widen("bilinear_interp_v2", {1, 1, 1, 2}, {0, 127, 255});
  widen("linear_interp_v2", {1, 1, 2}, {0, 127, 255});
  widen("trilinear_interp_v2", {1, 1, 1, 1, 2}, {0, 127, 255});
}

// Three samples scaled by 1.5 are four, so the step is 3 / 4, and not the 1 / 1.5 of the newer ops.
TEST(OlderInterpolations, TakeOnlyTheSizeFromTheScale) {
  const auto scaled = [](const char* type, const Shape& shape) {
    return OpTest(type).Input("X", Iota(shape)).Attr("scale", 1.5f).Attr("align_corners", false);
  };
  scaled("linear_interp", {1, 1, 3}).Expect(Dense({1, 1, 4}, {0, 0.75, 1.5, 2}));
  scaled("trilinear_interp", {1, 1, 1, 1, 3}).Expect(Dense({1, 1, 1, 1, 4}, {0, 0.75, 1.5, 2}));
  scaled("bicubic_interp", {1, 1, 3, 3})
      .Expect(OpTest("bicubic_interp_v2")
                  .Input("X", Iota({1, 1, 3, 3}))
                  .Attr("out_h", 4)
                  .Attr("out_w", 4)
                  .Attr("align_corners", false)
                  .Run({"Out"})[0]);
}

}  // namespace
}  // namespace lode::test
