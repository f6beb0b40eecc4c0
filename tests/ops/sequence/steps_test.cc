#include <cmath>

#include <gtest/gtest.h>
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

const Tensor kNested = Ragged({{0, 1, 3}, {0, 2, 2, 5}}, {5, 1}, {1, 2, 3, 4, 5});

TEST(LodRankTable, SortsOneLevelAndKeepsThoseAbove) {
  OpTest op("lod_rank_table");
  op.Input("X", kNested).Expect(Dense<int64_t>({2, 2}, {1, 2, 0, 1}));
  op.Attr("level", 1).Expect(Ragged<int64_t>({{0, 1, 3}}, {3, 2}, {2, 3, 0, 2, 1, 0}));
  op.Attr("level", 2).ExpectError("X has 2 LoD levels");
}

TEST(SequenceGather, TakesOutermostSequencesOrRows) {
  const Tensor index = Vector<int64_t>({1, 0, 1});
  OpTest("sequence_gather")
      .Input("X", kNested)
      .Input("Index", index)
      .Expect(Ragged({{0, 2, 3, 5}, {0, 0, 3, 5, 5, 8}}, {8, 1}, {3, 4, 5, 1, 2, 3, 4, 5}));
  OpTest("sequence_gather")
      .Input("X", Vector({7, 8}))
      .Input("Index", index)
      .Expect(Vector({8, 7, 8}));
  OpTest("sequence_gather")
      .Input("X", kNested)
      .Input("Index", Vector<int64_t>({2}))
      .ExpectError("sequence 2, but X has 2");
}

TEST(OrderBySteps, RefusesATableThatIsNone) {
  OpTest("order_by_steps")
      .Input("X", kNested)
      .Input("RankTable", Dense<int64_t>({2, 2}, {1, 2, 1, 1}))
      .ExpectError("row 1 of RankTable");
}

// The first source has an ended prefix and a live one. The second has only ended ones.
OpTest TwoSources(const std::vector<float>& scores) {
  const LoD::Levels lod = {{0, 1, 2}, {0, 2, 3}};
  OpTest op("beam_search");
  op.Input("scores", Ragged(lod, {3, 2}, scores))
      .Input("pre_ids", Dense<int64_t>({3, 1}, {0, 5, 0}))
      .Input("pre_scores", Dense({3, 1}, {-2, -1, -1}))
      .Attr("beam_size", 2)
      .Attr("end_id", 0);
  return op;
}

TEST(BeamSearch, KeepsEndedPrefixesAndDropsEndedSources) {
  const LoD::Levels lod = {{0, 2, 3}, {0, 1, 2, 2}};
  TwoSources({9, 9, -3, -1.5, 9, 9})
      .Input("ids", Dense<int64_t>({3, 2}, {1, 2, 3, 4, 5, 6}))
      .ExpectOutputs({{"selected_ids", Ragged<int64_t>(lod, {2, 1}, {0, 4})},
                      {"selected_scores", Ragged(lod, {2, 1}, {-2, -1.5})},
                      {"parent_idx", Vector<int32_t>({0, 1})}});
  TwoSources({9, 9, 0.25, 0.5, 9, 9})
      .Attr("is_accumulated", false)
      .ExpectOutputs({{"selected_ids", Ragged<int64_t>(lod, {2, 1}, {0, 1})},
                      {"selected_scores", Ragged(lod, {2, 1}, {-2, -1 + std::log(0.5F)})}});
}

}  // namespace
}  // namespace lode::test
