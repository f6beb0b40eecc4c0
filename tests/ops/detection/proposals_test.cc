#include <cmath>

#include "tests/support/op_test.h"

namespace lode::test {
namespace {

// Three anchors in one cell. The first two are the same, and the third doubles its width.
OpTest Proposing() {
  std::vector<float> deltas(12);
  deltas[10] = std::log(2.0f);
  return OpTest("generate_proposals_v2")
      .Input("Scores", Dense({1, 3, 1, 1}, {.5, .9, .7}))
      .Input("BboxDeltas", Dense({1, 12, 1, 1}, deltas))
      .Input("ImShape", Dense({1, 2}, {20, 14}))
      .Input("Anchors", Dense({3, 4}, {0, 0, 4, 4, 0, 0, 4, 4, 8, 8, 14, 14}))
      .Input("Variances", Dense({3, 4}, std::vector<float>(12, 1)))
      .Attr("pre_nms_topN", 0)
      .Attr("post_nms_topN", 5)
      .Attr("pixel_offset", false);
}

TEST(GenerateProposals, MovesClipsAndSuppresses) {
  Proposing().ExpectOutputs({{"RpnRois", Dense({2, 4}, {0, 0, 4, 4, 5, 8, 14, 14})},
                             {"RpnRoiProbs", Dense({2, 1}, {.9, .7})},
                             {"RpnRoisNum", Vector<int32_t>({2})}});
  Proposing().Attr("post_nms_topN", 1).Expect(Dense({1, 4}, {0, 0, 4, 4}));
  Proposing().Attr("min_size", 5.0f).Expect(Dense({1, 4}, {5, 8, 14, 14}));
  Proposing().Attr("min_size", 50.0f).Expect(Dense({1, 4}, {0, 0, 0, 0}));
}

TEST(GenerateProposals, GivesEachImageASequenceAndMeasuresBeforeScaling) {
  OpTest("generate_proposals")
      .Input("Scores", Dense({2, 2, 1, 1}, {.5, .9, .5, .9}))
      .Input("BboxDeltas", Dense({2, 8, 1, 1}, std::vector<float>(16)))
      .Input("ImInfo", Dense({2, 3}, {20, 20, 1, 20, 20, 2}))
      .Input("Anchors", Dense({2, 4}, {0, 0, 4, 4, 8, 8, 24, 24}))
      .Input("Variances", Dense({2, 4}, std::vector<float>(8, 1)))
      .Attr("pre_nms_topN", 0)
      .Attr("post_nms_topN", 5)
      .Attr("min_size", 4.0f)
      .Expect(Ragged({{0, 2, 3}}, {3, 4}, {8, 8, 19, 19, 0, 0, 4, 4, 8, 8, 19, 19}));
}

TEST(DistributeFpnProposals, SortsBoxesBySize) {
  const auto distribute =
      OpTest("distribute_fpn_proposals")
          .Input("FpnRois", Dense({3, 4}, {0, 0, 99, 99, 0, 0, 1, 1, 0, 0, 7, 7}))
          .Input("RoisNum", Vector<int32_t>({2, 1}))
          .Attr("min_level", 2)
          .Attr("max_level", 3)
          .Attr("refer_level", 3)
          .Attr("refer_scale", 8);
  distribute.ExpectOutputs({{"MultiFpnRois", Dense({1, 4}, {0, 0, 1, 1})},
                            {"MultiFpnRois", Dense({2, 4}, {0, 0, 99, 99, 0, 0, 7, 7})},
                            {"RestoreIndex", Dense<int32_t>({3, 1}, {1, 0, 2})},
                            {"MultiLevelRoIsNum", Vector<int32_t>({1, 0})},
                            {"MultiLevelRoIsNum", Vector<int32_t>({1, 1})}});
  distribute.ExpectError("each level from 2 to 3");
}

}  // namespace
}  // namespace lode::test
