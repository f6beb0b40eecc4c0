#include <cmath>

#include "tests/support/op_test.h"

namespace lode::test {
namespace {

// Each of three classes is as likely at each step, so a loss counts paths.
float CostOfPaths(int paths, int steps) {
  return steps * std::log(3.0F) - std::log(static_cast<float>(paths));
}

TEST(CtcLoss, SumsOverThePaths) {
  const Tensor expected =
      Dense({4, 1}, {CostOfPaths(5, 3), CostOfPaths(1, 3), CostOfPaths(1, 2), 0});
  OpTest("warpctc")
      .Input("Logits", Ragged({{0, 3, 6, 8, 10}}, {10, 3}, std::vector<float>(30)))
      .Input("Label", Ragged<int32_t>({{0, 2, 4, 4, 6}}, {6, 1}, {1, 2, 1, 1, 2, 2}))
      .Expect(expected);
  const auto padded = OpTest("warpctc")
                          .Input("Logits", Dense({3, 4, 3}, std::vector<float>(36)))
                          .Input("Label", Dense<int32_t>({4, 2}, {1, 0, 1, 1, 9, 9, 0, 0}))
                          .Input("LogitsLength", Vector<int64_t>({3, 3, 2, 2}))
                          .Attr("blank", 2);
  OpTest(padded).Input("LabelLength", Vector<int64_t>({2, 2, 0, 2})).Expect(expected);
  OpTest(padded)
      .Input("LabelLength", Vector<int64_t>({2, 2, 1, 2}))
      .ExpectError("label 0 of sequence 2 is 9");
  OpTest(padded).Input("LabelLength", Vector<int64_t>({2, 2, 0, 3})).ExpectError("3");
}

TEST(CtcLoss, KeepsSequencesApart) {
  OpTest::ExpectBatchLaw(
      [](const Lengths& lengths) {
        Lengths halves = lengths;
        for (int64_t& length : halves) length /= 2;
        return OpTest("warpctc")
            .Input("Logits", RandomSequences(lengths, {4}))
            .Input("Label", RandomIdSequences(halves, 3))
            .Attr("blank", 3);
      },
      {"Loss"});
}

TEST(AddPositionEncoding, CountsFromEachSequencesStart) {
  const std::vector<float> second = {2 + std::sin(1.0F), 2 + std::sin(1e-4F), 2 + std::cos(1.0F),
                                     2 + std::cos(1e-4F)};
  std::vector<float> expected = {2, 2, 3, 3, 2, 2, 3, 3};
  expected.insert(expected.end(), second.begin(), second.end());
  const auto encode = OpTest("add_position_encoding").Attr("alpha", 2.0f);
  OpTest(encode)
      .Input("X", Ragged({{0, 1, 3}}, {3, 4}, std::vector<float>(12, 1)))
      .Expect(Ragged({{0, 1, 3}}, {3, 4}, expected));
  expected.erase(expected.begin(), expected.begin() + 4);
  OpTest(encode)
      .Input("X", Dense({1, 2, 4}, std::vector<float>(8, 1)))
      .Expect(Dense({1, 2, 4}, expected));
  OpTest(encode).Input("X", Iota({1, 2, 3})).ExpectError("must be even");
}

TEST(MatchMatrixTensor, ScoresEachPairOfRows) {
  OpTest("match_matrix_tensor")
      .Input("X", Ragged({{0, 2}}, {2, 1}, {1, 2}))
      .Input("Y", Ragged({{0, 2}}, {2, 1}, {3, 5}))
      .Input("W", Dense({1, 2, 1}, {1, 10}))
      .Attr("dim_t", 2)
      .ExpectOutputs({{"Out", Ragged({{0, 8}}, {8, 1}, {3, 5, 6, 10, 30, 50, 60, 100})},
                      {"Tmp", Dense({4, 1}, {1, 10, 2, 20})}});
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return OpTest("match_matrix_tensor")
        .Input("X", RandomSequences(lengths, {2}))
        .Input("Y", RandomSequences(lengths, {3}, 1))
        .Weight("W", Random({2, 2, 3}))
        .Attr("dim_t", 2);
  });
}

TEST(FilterByInstag, KeepsTaggedInstances) {
  const auto filter = OpTest("filter_by_instag")
                          .Input("Ins", Ragged({{0, 1, 3, 4}}, {4, 1}, {1, 2, 3, 4}))
                          .Input("Ins_tag", Ragged<int64_t>({{0, 1, 3, 4}}, {4, 1}, {7, 8, 9, 5}))
                          .Attr("is_lod", true);
  OpTest(filter)
      .Input("Filter_tag", Vector<int64_t>({9, 5}))
      .ExpectOutputs({{"Out", Ragged({{0, 2, 3}}, {3, 1}, {2, 3, 4})},
                      {"LossWeight", Ragged({{0, 1, 2}}, {2, 1}, {1, 1})},
                      {"IndexMap", Ragged<int64_t>({{0, 1, 2}}, {2, 3}, {0, 1, 2, 2, 3, 1})}});
  OpTest(filter)
      .Input("Filter_tag", Vector<int64_t>({1}))
      .Attr("out_val_if_empty", 6)
      .ExpectOutputs(
          {{"Out", Ragged({{0, 1}}, {1, 1}, {6})}, {"LossWeight", Ragged({{0, 1}}, {1, 1}, {0})}});
  OpTest(filter)
      .Input("Filter_tag", Vector<int64_t>({1}))
      .Attr("is_lod", false)
      .ExpectError("has tags for 3");
}

}  // namespace
}  // namespace lode::test
