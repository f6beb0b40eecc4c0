#include "tests/support/op_test.h"

namespace lode::test {
namespace {

// In these images a pixel's value is 16 * image + 4 * y + x, so a mean is the value at the centre.
OpTest Aligning(const Tensor& rois) {
  return OpTest("roi_align")
      .Input("X", Iota({2, 1, 4, 4}))
      .Input("ROIs", rois)
      .Attr("pooled_width", 2);
}

TEST(RoiAlign, AveragesBilinearSamples) {
  const Tensor rois = Dense({2, 4}, {0, 0, 2, 3, 1, 1, 3, 2});
  Aligning(WithLoD(rois, {{0, 1, 2}})).Expect(Dense({2, 1, 1, 2}, {6.5, 7.5, 23.5, 24.5}));
  Aligning(rois)
      .Input("RoisNum", Vector<int32_t>({0, 2}))
      .Attr("aligned", true)
      .Attr("sampling_ratio", 1)
      .Expect(Dense({2, 1, 1, 2}, {20, 21, 21, 22}));
}

TEST(RoiAlign, GivesZerosOutsideTheImage) {
  Aligning(Ragged({{0, 0, 1}}, {1, 4}, {12, 0, 20, 4}))
      .Attr("spatial_scale", 0.5f)
      .Expect(Dense({1, 1, 1, 2}, {0, 0}));
  Aligning(Ragged({{0, 0, 0}}, {0, 4}, {})).Expect(Iota({0, 1, 1, 2}));
}

TEST(RoiAlign, RefusesWildBoxes) {
  Aligning(Ragged({{0, 0, 1}}, {1, 4}, {0, 0, 1e30, 1})).ExpectError("far beyond");
  Aligning(Ragged({{0, 0, 1}}, {1, 4}, {0, kNaN, 1, 1})).ExpectError("far beyond");
  Aligning(Iota({1, 4})).ExpectError("X has 2 images");
}

TEST(GridSampler, PadsAndRounds) {
  // At pixels 0.25, 2.5 and -1 if the corners are aligned.
  const auto sampler = OpTest("grid_sampler")
                           .Input("X", Dense({1, 1, 1, 3}, {10, 20, 30}))
                           .Input("Grid", Dense({1, 1, 3, 2}, {-0.75, 0, 1.5, 0, -2, 0}));
  const auto row = [](const std::vector<float>& values) { return Dense({1, 1, 1, 3}, values); };
  sampler.Expect(row({12.5, 15, 0}));
  OpTest(sampler).Attr("padding_mode", "border").Expect(row({12.5, 30, 10}));
  OpTest(sampler).Attr("padding_mode", "reflection").Expect(row({12.5, 25, 20}));
  OpTest(sampler).Attr("mode", "nearest").Expect(row({10, 0, 0}));
  OpTest(sampler).Attr("align_corners", false).Expect(row({8.75, 0, 0}));
  OpTest("grid_sampler")
      .Input("X", Iota({1, 1, 2, 2}))
      .Input("Grid", Dense({1, 1, 1, 2}, {kNaN, kInf}))
      .Expect(Dense({1, 1, 1, 1}, {0}));
}

TEST(DeformableConv, MovesAndWeighsEachTap) {
  const auto conv = OpTest("deformable_conv")
                        .Input("Input", Dense({1, 1, 2, 2}, {1, 2, 3, 4}))
                        .Input("Filter", Dense({1, 1, 2, 1}, {1, 10}));
  // [y, x] of the first tap and then of the second, each for both pixels.
  const Tensor offset = Dense({1, 4, 1, 2}, {.5, 0, 0, -1, 0, 0, 0, .5});
  OpTest(conv).Input("Offset", offset).Expect(Dense({1, 1, 1, 2}, {32, 21}));
  OpTest(conv)
      .Input("Offset", offset)
      .Input("Mask", Dense({1, 2, 1, 2}, {2, 2, 0, 1}))
      .Expect(Dense({1, 1, 1, 2}, {4, 22}));
  OpTest(conv).Input("Offset", Iota({1, 2, 1, 2})).ExpectError("Offset has shape");
}

TEST(DeformableConv, IsConv2dWithoutOffsets) {
  const auto conv = [](const char* type) {
    return OpTest(type)
        .Input("Input", Random({2, 4, 21, 9}))
        .Input("Filter", Random({6, 2, 3, 2}, 1))
        .Ints("strides", {2, 1})
        .Ints("paddings", {1, 1})
        .Ints("dilations", {1, 2})
        .Attr("groups", 2);
  };
  conv("deformable_conv_v1")
      .Input("Offset", Dense({2, 24, 11, 9}, std::vector<float>(2 * 24 * 11 * 9)))
      .Attr("deformable_groups", 2)
      .Expect(conv("conv2d").Run({"Output"})[0]);
}

TEST(AffineGrid, MapsEachPosition) {
  const auto grid = OpTest("affine_grid")
                        .Input("Theta", Dense({1, 2, 3}, {2, 0, 1, 0, 1, 0}))
                        .Ints("output_shape", {1, 1, 1, 2});
  grid.Expect(Dense({1, 1, 2, 2}, {-1, -1, 3, -1}));
  OpTest(grid).Attr("align_corners", false).Expect(Dense({1, 1, 2, 2}, {0, 0, 2, 0}));
}

}  // namespace
}  // namespace lode::test
