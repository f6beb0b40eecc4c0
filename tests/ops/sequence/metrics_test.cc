#include "tests/ops/sequence/batches.h"

namespace lode::test {
namespace {

OpTest Editing(const Tensor& hyps, const Tensor& refs, SourceLocation where = {}) {
  return OpTest("edit_distance", where).Input("Hyps", hyps).Input("Refs", refs);
}

TEST(EditDistance, CountsEdits) {
  // "kitten" to "sitting", and nothing to two ids.
  OpTest test = Editing(Ids({{0, 6, 6}}, {'k', 'i', 't', 't', 'e', 'n'}),
                        Ids({{0, 7, 9}}, {'s', 'i', 't', 't', 'i', 'n', 'g', 1, 2}));
  test.ExpectOutputs({{"Out", Dense({2, 1}, {3, 2})}, {"SequenceNum", Counts({2})}});
  test.Attr("normalized", true).Expect(Dense({2, 1}, {3.0 / 7, 1}));
}

TEST(EditDistance, Padded) {
  Editing(Dense<int64_t>({2, 2}, {1, 2, 3, 9}), Dense<int64_t>({2, 3}, {2, 9, 9, 3, 9, 9}))
      .Input("HypsLength", Counts({2, 1}))
      .Input("RefsLength", Counts({1, 1}))
      .Expect(Dense({2, 1}, {1, 0}));
}

TEST(EditDistance, Refusals) {
  Editing(Ids({{0, 1}}, {1}), Ids({{0, 0}}, {})).Attr("normalized", true).ExpectError("is empty");
  Editing(Ids({{0, 1}}, {1}), Ids({{0, 0, 1}}, {1})).ExpectError("compared in pairs");
}

TEST(EditDistance, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return Editing(RandomIdSequences(lengths, 3), RandomIdSequences(Reversed(lengths), 3, 1));
  });
}

OpTest Chunks(const char* scheme, const Tensor& inferred, const Tensor& labels,
              SourceLocation where = {}) {
  return OpTest("chunk_eval", where)
      .Input("Inference", inferred)
      .Input("Label", labels)
      .Attr("chunk_scheme", scheme)
      .Attr("num_chunk_types", 2);
}

// Of the inferred, the labelled and the correct.
Lengths ChunkCounts(const OpTest& test) {
  Lengths counts;
  for (const Tensor& count : test.Run({"NumInferChunks", "NumLabelChunks", "NumCorrectChunks"})) {
    counts.push_back(count.values<int64_t>()[0]);
  }
  return counts;
}

TEST(ChunkEval, PrecisionRecallAndF1) {
  Chunks("IOB", Ids({{0, 6}}, {0, 1, 4, 2, 2, 0}), Ids({{0, 6}}, {0, 1, 4, 2, 3, 4}))
      .ExpectOutputs({{"Precision", Vector({0.25})},
                      {"Recall", Vector({0.5})},
                      {"F1-Score", Vector({1.0 / 3})}});
  Chunks("IOB", Ids({{0, 1}}, {4}), Ids({{0, 1}}, {4}))
      .ExpectOutputs({{"Precision", Vector({0})}, {"F1-Score", Vector({0})}});
}

TEST(ChunkEval, EachScheme) {
  const auto counts = [](const char* scheme, const Lengths& inferred, const Lengths& labels) {
    return ChunkCounts(Chunks(scheme, Ids({{0, 4}}, inferred), Ids({{0, 4}}, labels)));
  };
  EXPECT_EQ(counts("IOB", {0, 1, 0, 1}, {0, 1, 0, 4}), (Lengths{2, 2, 1}));
  EXPECT_EQ(counts("IOE", {0, 1, 0, 1}, {0, 0, 0, 1}), (Lengths{2, 1, 0}));
  EXPECT_EQ(counts("IOBES", {3, 4, 6, 7}, {3, 4, 5, 6}), (Lengths{3, 2, 1}));
  EXPECT_EQ(counts("plain", {0, 0, 1, 2}, {0, 0, 1, 1}), (Lengths{2, 2, 1}));
}

TEST(ChunkEval, PaddedAndWithExclusions) {
  const Tensor tags = Dense<int64_t>({2, 3}, {0, 2, 99, 2, 0, 0});
  OpTest test = Chunks("IOB", tags, tags).Input("SeqLength", Counts({2, 3}));
  EXPECT_EQ(ChunkCounts(test), (Lengths{5, 5, 5}));
  EXPECT_EQ(ChunkCounts(test.Ints("excluded_chunk_types", {0})), (Lengths{2, 2, 2}));
}

TEST(ChunkEval, Refusals) {
  Chunks("IOB", Ids({{0, 1}}, {5}), Ids({{0, 1}}, {0})).ExpectError("tag 5 at row 0");
  Chunks("IOB", Ids({{0, 1, 1}}, {0}), Ids({{0, 0, 1}}, {0})).ExpectError("must have Label's");
}

// The batch law for an op that gives totals.
TEST(ChunkEval, ABatchCountsWhatItsSequencesDo) {
  const Lengths tags = {0, 1, 1, 1, 3, 3, 0};
  const Lengths others = {0, 1, 1, 4, 3, 3, 2};
  const Lengths offsets = {0, 0, 2, 5, 5, 7, 7};
  Lengths total = {0, 0, 0};
  for (size_t s = 0; s + 1 < offsets.size(); ++s) {
    const auto alone = [&](const Lengths& all) {
      return Ids({{0, offsets[s + 1] - offsets[s]}},
                 {all.begin() + offsets[s], all.begin() + offsets[s + 1]});
    };
    const Lengths counts = ChunkCounts(Chunks("IOB", alone(tags), alone(others)));
    for (size_t i = 0; i < total.size(); ++i) total[i] += counts[i];
  }
  EXPECT_EQ(ChunkCounts(Chunks("IOB", Ids({offsets}, tags), Ids({offsets}, others))), total);
}

}  // namespace
}  // namespace lode::test
