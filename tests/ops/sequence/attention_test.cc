#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Attention(const Tensor& query, const Tensor& key, const Tensor& value, int heads = 1,
                 SourceLocation where = {}) {
  return OpTest("sequence_attention", where)
      .Input("Query", query)
      .Input("Key", key)
      .Input("Value", value)
      .Attr("heads", heads);
}

OpTest RandomAttention(const Lengths& queries, const Lengths& keys, int64_t width = 6) {
  return Attention(RandomSequences(queries, {8}, 1), RandomSequences(keys, {8}, 2),
                   RandomSequences(keys, {width}, 3), 2);
}

TEST(SequenceAttention, WeighsTheValuesOfItsOwnSequenceByHead) {
  const float log3 = std::log(3.0F);
  const LoD::Levels queries = {{0, 1, 2, 3}};
  const LoD::Levels keys = {{0, 2, 2, 3}};
  Attention(Ragged(queries, {3, 2}, {1, -1, 1, 1, 1, 1}),
            Ragged(keys, {3, 2}, {0, 0, log3, log3, 5, 5}),
            Ragged(keys, {3, 2}, {4, 4, 8, 8, 1, 2}), 2)
      .Expect(Ragged(queries, {3, 2}, {7, 5, 0, 0, 1, 2}));
}

TEST(SequenceAttention, ScalesByTheRootOfAHeadsSize) {
  const float each = std::log(3.0F) / 2;
  Attention(Ragged({{0, 1}}, {1, 4}, {1, 1, 1, 1}),
            Ragged({{0, 2}}, {2, 4}, {0, 0, 0, 0, each, each, each, each}),
            Ragged({{0, 2}}, {2, 1}, {4, 8}))
      .Expect(Ragged({{0, 1}}, {1, 1}, {7}));
}

TEST(SequenceAttention, CausalQueriesEndWithTheKeys) {
  const LoD::Levels queries = {{0, 3, 4}};
  const LoD::Levels keys = {{0, 2, 4}};
  Attention(Ragged(queries, {4, 1}, {0, 0, 0, 0}), Ragged(keys, {4, 1}, {1, 2, 3, 4}),
            Ragged(keys, {4, 1}, {2, 4, 6, 8}))
      .Attr("causal", true)
      .Expect(Ragged(queries, {4, 1}, {0, 2, 3, 7}));
}

TEST(SequenceAttention, PathsAgreeAcrossBlocks) {
  for (const bool causal : {false, true})
    RandomAttention({100, 3, 0, 2}, {99, 40, 2, 0}).Attr("causal", causal).Run({"Out"});
  RandomAttention({2}, {3}, /*width=*/260).Run({"Out"});
}

TEST(SequenceAttention, DropoutKeepsTheMean) {
  const Tensor zeros = Ragged({{0, 200}}, {200, 1}, std::vector<float>(200, 0));
  const Tensor ones = Ragged({{0, 200}}, {200, 1}, std::vector<float>(200, 1));
  OpTest test = Attention(zeros, zeros, ones).Attr("dropout_prob", 0.25F);
  test.ExpectError("needs the input Seed");
  const Tensor out = test.Input("Seed", Vector<int64_t>({5})).Run({"Out"})[0];
  const absl::Span<const float> means = out.values<float>();
  EXPECT_GT(std::ranges::max(means) - std::ranges::min(means), 0.1);
  EXPECT_NEAR(std::reduce(means.begin(), means.end()) / 200, 1, 0.01);
  test.Attr("is_test", true).Expect(ones);
  RandomAttention({4, 3}, {5, 2})
      .Input("Seed", Vector<int64_t>({5}))
      .Attr("dropout_prob", 0.5F)
      .Attr("causal", true)
      .Run({"Out"});
}

TEST(SequenceAttention, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) { return RandomAttention(lengths, lengths); });
}

TEST(SequenceAttention, RefusesInputsThatDoNotFit) {
  RandomAttention({2}, {1, 1}).ExpectError("must have as many");
  RandomAttention({2}, {2}, /*width=*/5).ExpectError("must divide the inputs' 5 columns");
  const Tensor x = RandomSequences({1, 2}, {4});
  Attention(x, x, RandomSequences({2, 1}, {4})).ExpectError("the same offsets");
  Attention(x, RandomSequences({1, 2}, {3}), x).ExpectError("input Key");
}

}  // namespace
}  // namespace lode::test
