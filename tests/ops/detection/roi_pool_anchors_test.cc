#include "tests/support/op_test.h"

namespace lode::test {
namespace {

TEST(RoiPool, TakesTheMaximumOfWholePixels) {
  const auto pool = OpTest("roi_pool")
                        .Input("X", Iota({2, 1, 2, 4}))
                        .Attr("pooled_width", 2)
                        .Attr("spatial_scale", 0.5f);
  OpTest(pool)
      .Input("ROIs", Ragged({{0, 0, 2}}, {2, 4}, {0, 0, 6, 0, 6, 2, 1e30, 2}))
      .ExpectOutputs({{"Out", Dense({2, 1, 1, 2}, {9, 11, 15, 0})},
                      {"Argmax", Dense<int64_t>({2, 1, 1, 2}, {1, 3, 7, -1})}});
  OpTest(pool).Input("ROIs", Iota({1, 4})).ExpectError("X has 2 images");
}

TEST(PsroiPool, HasAChannelForEachBin) {
  const auto pool = OpTest("psroi_pool")
                        .Input("X", Iota({1, 2, 1, 4}))
                        .Input("ROIs", Dense({1, 4}, {0, 0, 3, 0}));
  OpTest(pool).Attr("pooled_width", 2).Expect(Dense({1, 1, 1, 2}, {0.5, 6.5}));
  pool.ExpectError("needs one for each");
}

TEST(AnchorGenerator, CentresAnchorsOnCells) {
  OpTest("anchor_generator")
      .Input("Input", Iota({1, 1, 1, 2}))
      .Floats("anchor_sizes", {32})
      .Floats("aspect_ratios", {4})
      .Expect(Dense({1, 2, 1, 4}, {0, -24, 15, 39, 16, -24, 31, 39}));
}

TEST(BoxClip, CutsBoxesToTheirImages) {
  const auto clip =
      OpTest("box_clip")
          .Input("Input", Ragged({{0, 1, 2}}, {2, 4}, {-1, 2, 50, 50, -1, 2, 50, 50}));
  OpTest(clip)
      .Input("ImInfo", Dense({2, 3}, {10, 20, 1, 10, 20, 2}))
      .Expect(Ragged({{0, 1, 2}}, {2, 4}, {0, 2, 19, 9, 0, 2, 9, 4}));
  OpTest(clip).Input("ImInfo", Iota({1, 3})).ExpectError("must have shape [2, 3]");
}

TEST(IouSimilarity, MayCountFarEdges) {
  const auto iou = OpTest("iou_similarity")
                       .Input("X", Dense({1, 4}, {0, 0, 1, 1}))
                       .Input("Y", Dense({2, 4}, {0, 0, 2, 1, 5, 5, 6, 6}));
  OpTest(iou).Expect(Dense({1, 2}, {0.5, 0}));
  OpTest(iou).Attr("box_normalized", false).Expect(Dense({1, 2}, {4 / 6.0, 0}));
}

TEST(CollectFpnProposals, KeepsTheBestByImage) {
  OpTest("collect_fpn_proposals")
      .Input("MultiLevelRois", WithLoD(Iota({2, 4}), {{0, 1, 2}}))
      .Input("MultiLevelRois", Ragged({{0, 0, 1}}, {1, 4}, {9, 9, 9, 9}))
      .Input("MultiLevelScores", Dense({2, 1}, {0.1, 0.5}))
      .Input("MultiLevelScores", Dense({1, 1}, {0.7}))
      .Attr("post_nms_topN", 2)
      .ExpectOutputs({{"FpnRois", Ragged({{0, 0, 2}}, {2, 4}, {9, 9, 9, 9, 4, 5, 6, 7})},
                      {"RoisNum", Vector<int32_t>({0, 2})}});
}

TEST(GridsOfVolumes, HaveThreeCoordinates) {
  OpTest("affine_grid")
      .Input("Theta", Dense({1, 3, 4}, {1, 0, 0, 0, 0, 0, 0, 5, 0, 0, 2, 0}))
      .Ints("output_shape", {1, 1, 2, 1, 2})
      .Expect(Dense({1, 2, 1, 2, 3}, {-1, 5, -2, 1, 5, -2, -1, 5, 2, 1, 5, 2}));
  OpTest("grid_sampler")
      .Input("X", Iota({1, 1, 2, 2, 2}))
      .Input("Grid", Dense({1, 1, 1, 3, 3}, {0, 0, 0, 1, -1, 0.5, 1, 1, 2}))
      .Expect(Dense({1, 1, 1, 1, 3}, {3.5, 4, 3.5}));
}

}  // namespace
}  // namespace lode::test
