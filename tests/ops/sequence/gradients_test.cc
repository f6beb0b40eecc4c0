// Every OpTest checks its gradients against finite differences. These are the cases that it cannot.
#include "tests/ops/sequence/batches.h"

#include <cmath>

#include "executor/plan.h"
#include "ops/autodiff/backward.h"
#include "ops/ops.h"
#include "ops/simd/base/targets.h"
#include "tests/support/rewrite_test.h"

namespace lode::test {
namespace {

TEST(SequencePoolBackward, GivesAllToTheFirstOfEqualMaxima) {
  OpTest("sequence_pool_backward")
      .Input("X", Column({{0, 3, 3, 5}}, {1, 4, 4, -kInf, -kInf}))
      .Input("Out@GRAD", Dense({3, 1}, {2, kNaN, 3}))
      .Attr("pooltype", "MAX")
      .Expect(Column({{0, 3, 3, 5}}, {0, 2, 0, 3, 0}));
}

TEST(SequenceBackwardOps, CheckWhatTheirKernelsTrust) {
  const Tensor x = Column({{0, 2}}, {1, 2});
  OpTest("sequence_pool_backward")
      .Input("X", x)
      .Input("Out@GRAD", Iota({2, 1}))
      .ExpectError("input Out@GRAD");
  OpTest("viterbi_decode_backward")
      .Input("Input", Iota({1, 2, 2}))
      .Input("Transition", Iota({2, 2}))
      .Input("Length", Counts({2}))
      .Input("Scores@GRAD", Vector({1}))
      .Input("Path", Dense<int64_t>({1, 2}, {0, 2}))
      .ExpectError("tag 2 at row 1");
  OpTest("linear_chain_crf_backward")
      .Input("Emission", x)
      .Input("Transition", Iota({3, 1}))
      .Input("Label", Ids({{0, 2}}, {0, -1}))
      .Input("LogLikelihood@GRAD", Iota({1, 1}))
      .ExpectError("label -1 at row 1");
}

// The best tag of each step cannot follow the best of the step before.
TEST(LinearChainCrf, TakesScoresThatAreFarApart) {
  for (const float barred : {-2000.0F, -kInf}) {
    const OpTest::Outputs inputs = {{"Emission", Ragged({{0, 2}}, {2, 2}, {900, 0, 0, 900})},
                                    {"Transition", Dense({4, 2}, {0, 0, 0, 0, 0, barred, 0, 0})},
                                    {"Label", Ids({{0, 2}}, {0, 0})}};
    OpTest forward("linear_chain_crf");
    OpTest backward("linear_chain_crf_backward");
    for (const auto& [slot, tensor] : inputs) {
      forward.Input(slot, tensor);
      backward.Input(slot, tensor);
    }
    forward.Expect(Dense({1, 1}, {std::log(2.0F)}));
    backward.Input("LogLikelihood@GRAD", Dense({1, 1}, {2}))
        .ExpectOutputs({{"Emission@GRAD", Ragged({{0, 2}}, {2, 2}, {-1, 1, -1, 1})},
                        {"Transition@GRAD", Dense({4, 2}, {-1, 1, -1, 1, -1, 0, 0, 1})}});
  }
}

TEST(RnnBackward, IgnoresWhatThePaddingHolds) {
  OpTest test("rnn_backward");
  for (int i = 0; i < 2; ++i) test.Weight("WeightList", Dense({1, 1}, {1}));
  for (int i = 0; i < 2; ++i) test.Weight("WeightList", Vector({0}));
  test.Input("Input", Dense({2, 1, 1}, {3, kNaN}))
      .Input("PreState", Dense({1, 1, 1}, {5}))
      .Input("SequenceLength", Counts({1}))
      .Input("Out@GRAD", Dense({2, 1, 1}, {2, kNaN}))
      .Attr("mode", "RNN_RELU")
      .Attr("hidden_size", 1)
      .ExpectOutputs({{"Input@GRAD", Dense({2, 1, 1}, {2, 0})},
                      {"WeightList@GRAD", Dense({1, 1}, {6})},
                      {"WeightList@GRAD", Dense({1, 1}, {10})},
                      {"WeightList@GRAD", Vector({2})},
                      {"WeightList@GRAD", Vector({2})}});
}

class TrainingRewrites : public testing::Test {
 protected:
  Var Varied(const Tensor& tensor) {
    const Var feed = test_.Feed(tensor, /*known_axes=*/1);
    test_.builder().StopGradient(feed, false);
    return feed;
  }
  Var StateWeights(int64_t size, int64_t gates) {
    return test_.Weight(Random({size, gates * size}, 1, -0.2, 0.2));
  }
  // The target itself, and then its gradients from a random start.
  std::vector<Var> WithGradients(Var target, const Shape& shape, const std::vector<Var>& inputs) {
    std::vector<Var> fetches =
        Gradients({target}, inputs, {.target_gradients = {test_.Feed(Random(shape, 7))}});
    fetches.insert(fetches.begin(), target);
    return fetches;
  }

  RewriteTest test_;
};

TEST_F(TrainingRewrites, LayersKeepATraceOnEachInstructionSet) {
  for (int target = 0; target <= static_cast<int>(simd::BestTarget()); ++target) {
    simd::CurrentTarget() = static_cast<simd::Target>(target);
    for (const int64_t size : {3, 16, 21}) {
      SCOPED_TRACE(Cat(size, " units on target ", target));
      const Var initial = Varied(Random({3, size}, 2));
      const std::vector<Var> gru = {Varied(RandomSequences({3, 0, 5}, {3 * size})),
                                    StateWeights(size, 3), initial};
      const Var hidden = ops::Gru(gru[0], gru[1], {.h0 = initial, .origin_mode = size == 3});
      test_.ExpectKernels(WithGradients(hidden, {8, size}, gru),
                          {"traced_layer", "gradients_from_trace"});
      const std::vector<Var> lstm = {Varied(RandomSequences({3, 0, 5}, {4 * size})),
                                     StateWeights(size, 4), test_.Weight(Random({1, 7 * size})),
                                     initial};
      const Var other =
          ops::Lstm(lstm[0], lstm[1], lstm[2], {.c0 = initial, .is_reverse = true}).hidden;
      test_.ExpectKernels(WithGradients(other, {8, size}, lstm),
                          {"traced_layer", "gradients_from_trace"});
    }
  }
}

TEST_F(TrainingRewrites, EachDirectionReadsItsOwnTrace) {
  const Var input = Varied(RandomSequences({4, 0, 2}, {15}));
  const Var weights = StateWeights(5, 3);
  const Var both = ops::Concat(
      {ops::Gru(input, weights), ops::Gru(input, weights, {.is_reverse = true})}, {.axis = 1});
  test_.ExpectSameResults(WithGradients(both, {6, 10}, {input, weights}));
}

TEST_F(TrainingRewrites, LeaveTheRowsOfALookupThatGradientsRead) {
  const Tensor ids = Ragged<int64_t>({{0, 3, 3, 5}}, {5}, {2, 0, 2, 1, 2});
  const Var table = test_.Weight(Random({3, 4}));
  const Var rows = ops::LookupTable(table, test_.Feed(ids));
  const Var weights = StateWeights(2, 3);
  const Var hidden = ops::Gru(ops::Matmul(rows, test_.Weight(Random({4, 6}, 3))), weights);
  test_.ExpectSameResults(WithGradients(hidden, {5, 2}, {weights}));
  const Var pooled = ops::Concat(
      {ops::SequencePool(rows, {.pooltype = "MAX"}), ops::SequencePool(rows, {.pooltype = "MAX"})},
      {.axis = 1});
  test_.ExpectSameResults(WithGradients(pooled, {3, 8}, {table}));
}

}  // namespace
}  // namespace lode::test
