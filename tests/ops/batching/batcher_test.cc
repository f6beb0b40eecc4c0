#include "ops/transforms/batching/batcher.h"

#include "executor/plan.h"
#include "ops/layers/layers.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "tests/support/tensors.h"

namespace lode::test {
namespace {

class BatcherTest : public testing::Test {
 protected:
  // Checks that each request gets what it gets alone, and gives the sizes of the runs that worked.
  std::vector<int64_t> Compare(const std::vector<Var>& fetches,
                               const std::vector<TensorMap>& requests) {
    const Program program = Must(b_.Build(fetches));
    Scope scope;
    Must(RunOnce(b_.startup(), scope));
    const Batcher batcher = Must(Batcher::For(program));
    const Plan plan = Must(Plan::Compile(batcher.program()));
    std::vector<int64_t> sizes;
    const auto note = [&](int64_t size, bool succeeded) {
      if (succeeded) sizes.push_back(size);
    };
    const auto outcomes = batcher.Run(
        requests, [&](const TensorMap& feeds) { return plan.Run(scope, feeds); }, {.on_run = note});
    for (size_t i = 0; i < requests.size(); ++i) {
      const auto alone = RunOnce(program, scope, requests[i], {.optimize = false});
      EXPECT_EQ(outcomes[i].ok(), alone.ok()) << i << ": " << outcomes[i].status();
      for (size_t k = 0; alone.ok() && outcomes[i].ok() && k < fetches.size(); ++k)
        EXPECT_TRUE(Near((*outcomes[i])[k], (*alone)[k])) << "request " << i << ", fetch " << k;
    }
    std::ranges::sort(sizes);
    return sizes;
  }

  absl::Status Refusal(const Var& fetch) { return Batcher::For(Must(b_.Build({fetch}))).status(); }

  ProgramBuilder b_;
};

using Sizes = std::vector<int64_t>;

TEST_F(BatcherTest, JoinsAndSplitsAsTheManualShows) {
  const Var words = b_.Input("words", {-1, 2}, DType::kFloat32, 1);
  const Program program = Must(b_.Build({ops::SequenceReverse(words)}));
  const std::vector<TensorMap> requests = {{{"words", Ragged({{0, 2}}, {2, 2}, {1, 2, 3, 4})}},
                                           {{"words", Ragged({{0, 0, 1}}, {1, 2}, {5, 6})}}};
  Scope scope;
  const auto serve = [&]() -> absl::StatusOr<std::vector<Batcher::Results>> {
    LODE_ASSIGN_OR_RETURN(const Batcher batcher, Batcher::For(program));
    LODE_ASSIGN_OR_RETURN(const Plan plan, Plan::Compile(batcher.program()));
    LODE_ASSIGN_OR_RETURN(const JoinedBatch batch, batcher.Join(requests));
    LODE_ASSIGN_OR_RETURN(const std::vector<Tensor> results, plan.Run(scope, batch.feeds));
    return batcher.Split(batch, results);
  };
  const auto split = Must(serve());
  EXPECT_TRUE(Near(split[0][0], Ragged({{0, 2}}, {2, 2}, {3, 4, 1, 2})));
  EXPECT_TRUE(Near(split[1][0], requests[1].at("words")));
  EXPECT_ERROR(Must(Batcher::For(program)).Join({requests[0], {{"words", Iota({2, 2})}}}),
               "request 1 cannot share a batch");
}

TEST_F(BatcherTest, SplitsEachLevelOfNestedSequences) {
  const Var x = b_.Input("x", {-1, 2}, DType::kFloat32, 2);
  const Var inner = ops::SequencePool(x);
  EXPECT_EQ(Compare({x * 2, inner, ops::SequencePool(inner)},
                    {{{"x", WithLoD(Random({5, 2}, 1), {{0, 1, 3}, {0, 2, 2, 5}})}},
                     {{"x", WithLoD(Random({0, 2}), {{0, 1}, {0, 0}})}},
                     {{"x", WithLoD(Random({3, 2}, 2), {{0, 3}, {0, 1, 2, 3}})}}}),
            Sizes{3});
}

TEST_F(BatcherTest, SplitsAlongAnyAxisAndByAnyMultiple) {
  const Var x = b_.Input("x", {-1, 4});
  EXPECT_EQ(Compare({ops::Transpose(x, {1, 0}), ops::Reshape(x, {{-1, 2}}), b_.Parameter({3}) * 2},
                    {{{"x", Random({1, 4}, 1)}}, {{"x", Random({3, 4}, 2)}}}),
            Sizes{2});
}

TEST_F(BatcherTest, JoinsOnlyRequestsWithTheSameSettings) {
  const Var y = b_.Input("x", {-1, 2}) * b_.Input("gain", {1});
  const auto request = [](int seed, float gain) {
    return TensorMap{{"x", Random({seed, 2}, seed)}, {"gain", Vector({gain})}};
  };
  EXPECT_EQ(Compare({y}, {request(1, 2), request(2, 3), request(3, 2)}), (Sizes{1, 2}));
}

// Together the feeds have equally many rows, so a batch would run, and pair the wrong ones.
TEST_F(BatcherTest, KeepsApartRequestsWhoseRowsDoNotLineUp) {
  const Var y = b_.Input("a", {-1, 2}) + b_.Input("b", {-1, 2});
  const auto request = [](int a, int b) {
    return TensorMap{{"a", Random({a, 2}, a)}, {"b", Random({b, 2}, 9 + b)}};
  };
  EXPECT_EQ(Compare({y}, {request(1, 3), request(2, 2), request(2, 3), request(4, 4), request(3, 2),
                          request(3, 1)}),
            (Sizes{1, 1, 2}));
}

TEST_F(BatcherTest, ABadRequestFailsAlone) {
  const Var ids = b_.Input("ids", {-1, 1}, DType::kInt64, 1);
  std::vector<TensorMap> requests(8, {{"ids", RandomIdSequences({2, 3}, 10)}});
  requests[5]["ids"] = Ragged<int64_t>({{0, 1}}, {1, 1}, {10});
  requests.push_back({{"other", Iota({1})}});
  EXPECT_EQ(Compare({ops::SequencePool(nn::Embedding(ids, 10, 4))}, requests), (Sizes{1, 2, 4}));
}

TEST_F(BatcherTest, HidesPaddingFromASoftmaxAndASum) {
  const Var x = b_.Input("x", {-1, -1, 4});
  const Var weights = ops::Softmax(ops::Matmul(x, x, {.trans_y = true}));
  const Var states = ops::Matmul(weights, x);
  EXPECT_EQ(Compare({weights, states, ops::ReduceSum(states, {.dim = {1}})},
                    {{{"x", Random({2, 3, 4}, 1)}},
                     {{"x", Random({1, 9, 4}, 2)}},
                     {{"x", Random({1, 1, 4}, 3)}},
                     {{"x", Random({1, 40, 4}, 4)}}}),
            (Sizes{1, 3}));
}

TEST_F(BatcherTest, JoinsOnlyEqualLengthsWherePaddingWouldShow) {
  const Var x = b_.Input("x", {-1, -1, 4});
  const std::vector<TensorMap> requests = {
      {{"x", Random({2, 3, 4}, 1)}}, {{"x", Random({1, 5, 4}, 2)}}, {{"x", Random({1, 3, 4}, 3)}}};
  const Var scores = ops::Matmul(x, x, {.trans_y = true});
  for (const Var& y : {ops::ReduceMean(x, {.dim = {1}}), ops::Flip(x, {1}), ops::Matmul(scores, x),
                       ops::Slice(x, {1}, {-1}, {99})}) {
    EXPECT_EQ(Compare({y}, requests), (Sizes{1, 2}));
    EXPECT_NE(Must(Batcher::For(Must(b_.Build({y})))).why_lengths_must_match(), "");
  }
}

TEST_F(BatcherTest, SaysWhyAProgramCannotBeJoined) {
  const Var x = b_.Input("x", {-1, 4});
  EXPECT_ERROR(Refusal(x - ops::Mean(x)), "examples may affect each other in the mean");
  EXPECT_ERROR(Refusal(ops::ShapeOf(x)), "counts the examples");
  EXPECT_ERROR(Refusal(ops::Reshape(x, {{-1, 8}})), "which rows of the reshape2");
  EXPECT_ERROR(Refusal(b_.Input("fixed", {1, 4}) * 2), "no input has room for a batch");
  EXPECT_ERROR(Refusal(ops::Dropout(x)), "draws random numbers");
}

}  // namespace
}  // namespace lode::test
