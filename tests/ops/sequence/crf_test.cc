#include "tests/ops/sequence/batches.h"

#include <cmath>

namespace lode::test {
namespace {

// Starting at tag 1 and ending at tag 0 each gain 1, and changing tags costs 2.
Tensor StickyTransitions() { return Dense({4, 2}, {0, 1, 1, 0, 0, -2, -2, 0}); }

OpTest Crf(const char* type, const Tensor& emission, const Tensor& transition = StickyTransitions(),
           SourceLocation where = {}) {
  return OpTest(type, where).Input("Emission", emission).Weight("Transition", transition);
}

// The score of each path through one sequence. Digit t of an index, in base `tags`, is step t's
// tag.
std::vector<double> ScoresOfAllPaths(const Tensor& emission, const Tensor& transition) {
  const int64_t steps = emission.shape()[0];
  const int64_t tags = emission.shape()[1];
  const auto weights = transition.values<float>();
  std::vector<double> scores(std::lround(std::pow(tags, steps)));
  for (int64_t path = 0; path < std::ssize(scores); ++path) {
    int64_t from = -2;  // The row of the starts.
    for (int64_t t = 0, digits = path; t < steps; ++t, digits /= tags) {
      const int64_t tag = digits % tags;
      scores[path] += weights[(from + 2) * tags + tag] + emission.values<float>()[t * tags + tag];
      from = tag;
    }
    scores[path] += weights[tags + from];
  }
  return scores;
}

Tensor TagsOfPath(int64_t path, int64_t steps, int64_t tags) {
  std::vector<int64_t> ids;
  for (int64_t t = 0; t < steps; ++t, path /= tags) ids.push_back(path % tags);
  return Ids({{0, steps}}, ids);
}

TEST(Crf, AgreesWithTryingEveryPath) {
  for (const auto& [steps, tags] : {std::pair(1, 3), {5, 1}, {6, 3}, {4, 8}, {3, 17}}) {
    const Tensor emission = RandomSequences({steps}, {tags}, tags);
    const Tensor transition = Random({tags + 2, tags}, steps);
    const std::vector<double> scores = ScoresOfAllPaths(emission, transition);
    const int64_t best = std::ranges::max_element(scores) - scores.begin();
    Crf("crf_decoding", emission, transition).Expect(TagsOfPath(best, steps, tags));

    double total = 0;
    for (const double score : scores) total += std::exp(score);
    const int64_t path = std::ssize(scores) / 2;
    Crf("linear_chain_crf", emission, transition)
        .Input("Label", TagsOfPath(path, steps, tags))
        .Expect(Dense({1, 1}, {static_cast<float>(std::log(total) - scores[path])}));
  }
}

TEST(CrfDecoding, TiesGoToTheFirstTag) {
  Crf("crf_decoding", Ragged({{0, 2}}, {2, 2}, {0, 0, 0, 0}), Dense({4, 2}, std::vector(8, 0.0f)))
      .Expect(Ids({{0, 2}}, {0, 0}));
}

TEST(CrfDecoding, ComparesWithLabels) {
  OpTest test = Crf("crf_decoding", Ragged({{0, 3}}, {3, 2}, {0, 5, 1, 0, 0, 5}));
  test.Expect(Ids({{0, 3}}, {1, 1, 1}));
  test.Input("Label", Ids({{0, 3}}, {1, 0, 1})).Expect(Ids({{0, 3}}, {1, 0, 1}));
}

TEST(CrfDecoding, Padded) {
  const OpTest test = Crf("crf_decoding", Dense({2, 2, 2}, {0, 5, 0, 5, 0, 5, 0, 5}));
  OpTest padded = OpTest(test).Input("Length", Counts({1, 2}));
  padded.Expect(Dense<int64_t>({2, 2}, {1, 0, 1, 1}));
  padded.Input("Label", Dense<int64_t>({2, 2}, {1, 0, 0, 1}))
      .Expect(Dense<int64_t>({2, 2}, {1, 0, 0, 1}));
  OpTest(test).Input("Length", Counts({1, 3})).ExpectError("length 3 at position 1");
  test.ExpectError("give Length");
}

TEST(CrfDecoding, NotANumberStillGivesTags) {
  const Tensor emission = Ragged({{0, 2}}, {2, 2}, {kNaN, 0, -kInf, kNaN});
  const Tensor path = Crf("crf_decoding", emission).Run({"ViterbiPath"})[0];
  for (const int64_t tag : path.values<int64_t>()) EXPECT_TRUE(tag == 0 || tag == 1);
}

TEST(Crf, Refusals) {
  const Tensor emission = RandomSequences({2}, {2});
  Crf("crf_decoding", emission, Iota({2, 2})).ExpectError("input Transition");
  Crf("crf_decoding", emission).Input("Label", Ids({{0, 1}}, {0})).ExpectError("input Label");
  Crf("crf_decoding", RandomSequences({2}, {0}), Iota({2, 0})).ExpectError("needs a tag");
  Crf("linear_chain_crf", emission).Input("Label", Ids({{0, 2}}, {0, 2})).ExpectError("label 2 at");
}

TEST(LinearChainCrf, PaddedAndWithLargeScores) {
  Crf("linear_chain_crf", Dense({2, 2, 2}, {1000, 1000, kNaN, kNaN, 0, 0, 0, 0}))
      .Input("Label", Dense<int64_t>({2, 2}, {0, -1, -1, -1}))
      .Input("Length", Counts({1, 0}))
      .Expect(Dense({2, 1}, {0.6931472, 0}));
}

TEST(LinearChainCrf, PathsAgreeForLongSequencesAndManyTags) {
  for (const auto& [lengths, tags] : {std::pair(Lengths{70, 0, 1, 90}, 5), {{2, 1}, 260}}) {
    Crf("linear_chain_crf", RandomSequences(lengths, {tags}), Random({tags + 2, tags}, 1))
        .Input("Label", RandomIdSequences(lengths, tags))
        .Run({"LogLikelihood"});
  }
}

TEST(Crf, BatchLaw) {
  const auto make = [](const char* type, const Lengths& lengths) {
    return Crf(type, RandomSequences(lengths, {19}), Random({21, 19}, 1));
  };
  OpTest::ExpectBatchLaw([&](const Lengths& lengths) { return make("crf_decoding", lengths); },
                         {"ViterbiPath"});
  OpTest::ExpectBatchLaw(
      [&](const Lengths& lengths) {
        return make("linear_chain_crf", lengths).Input("Label", RandomIdSequences(lengths, 19));
      },
      {"LogLikelihood"});
}

OpTest Decoding(const Tensor& input, const Tensor& transition, const Lengths& lengths,
                SourceLocation where = {}) {
  return OpTest("viterbi_decode", where)
      .PerSequence("Input", input)
      .Weight("Transition", transition)
      .PerSequence("Length", Counts(lengths));
}

TEST(ViterbiDecode, PathsAreAsLongAsTheLongest) {
  OpTest test = Decoding(Dense({2, 3, 2}, {0, 5, 1, 0, 9, 9, 0, 1, 9, 9, 9, 9}),
                         Dense({2, 2}, {3, -2, -2, 0.5}), {2, 1});
  // The last row of the transitions scores starts, and the one before it ends.
  test.ExpectOutputs(
      {{"Scores", Vector({7.5, 1})}, {"Path", Dense<int64_t>({2, 2}, {1, 0, 0, 0})}});
  test.Attr("include_bos_eos_tag", false)
      .ExpectOutputs(
          {{"Scores", Vector({5.5, 1})}, {"Path", Dense<int64_t>({2, 2}, {1, 1, 1, 0})}});
}

TEST(ViterbiDecode, Refusals) {
  Decoding(Iota({1, 2, 2}), Iota({2, 2}), {3}).ExpectError("length 3 at position 0");
  Decoding(Iota({1, 2, 2}), Iota({4, 2}), {1}).ExpectError("input Transition");
  Decoding(Iota({1, 2, 1}), Iota({1, 1}), {1}).ExpectError("has 1 tags");
}

TEST(ViterbiDecode, BatchLaw) {
  OpTest::ExpectBatchLaw(
      [](const Lengths& lengths) {
        return Decoding(Random({std::ssize(lengths), 9, 7}), Random({7, 7}, 1), lengths);
      },
      {"Scores"});
}

}  // namespace
}  // namespace lode::test
