#include <algorithm>

#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "tests/support/programs.h"
#include "tests/support/rewrite_test.h"

namespace lode::test {
namespace {

Tensor Spread() { return Random({3, 20}, 0, -5, 5); }

TEST(RecognizeActivations, Swish) {
  RewriteTest test;
  const Var x = test.Feed(Spread());
  test.ExpectKernels({x * ops::Sigmoid(x)}, {"swish"});
  test.ExpectKernels({ops::Sigmoid(x * 1.702) * x}, {"swish"});
  test.ExpectKernels({(x * 3) * ops::Sigmoid(x)}, {"swish", "scale"});
  const Var shifted = x + 1;
  test.ExpectKernels({shifted * ops::Sigmoid(shifted)}, {"elementwise_add", "swish"});
}

TEST(RecognizeActivations, HardSwish) {
  RewriteTest test;
  const Var x = test.Feed(Spread());
  test.ExpectKernels({x * ops::Clip(x + 3, {.min = 0, .max = 6}) / 6}, {"hard_swish"});
  test.ExpectKernels({ops::Relu6(ops::Scale(x, {.bias = 3})) / 6 * x}, {"hard_swish"});
  test.ExpectKernels({x * ops::HardSigmoid(x)}, {"hard_swish"});
  test.ExpectKernels({x * ops::Relu(x)}, {"hard_swish"});
}

TEST(RecognizeActivations, Gelu) {
  RewriteTest test;
  const Var x = test.Feed(Spread());
  test.ExpectKernels({x * (ops::Erf(x / 1.4142135) + 1) * 0.5}, {"gelu"});
  test.ExpectKernels({0.5 * x * (1 + ops::Erf(x * 0.70710678))}, {"gelu"});
  const Var polynomial = 0.7978846 * (x + 0.044715 * ops::Pow(x, {.factor = 3}));
  test.ExpectKernels({0.5 * x * (1 + ops::Tanh(polynomial))}, {"gelu"});
}

TEST(RecognizeActivations, Mish) {
  RewriteTest test;
  const Var x = test.Feed(Spread());
  test.ExpectKernels({x * ops::Tanh(ops::Softplus(x))}, {"mish"});
}

TEST(RecognizeActivations, LeavesLookalikes) {
  RewriteTest test;
  const Var x = test.Feed(Spread());
  test.ExpectKernels({x * ops::Sigmoid(test.Feed(Spread()))}, {"sigmoid", "elementwise_mul"});
  test.ExpectKernels({x * ops::Sigmoid(x + 1)}, {"elementwise_add", "sigmoid", "elementwise_mul"});
  test.ExpectKernels({x * (ops::Erf(x) + 1)}, {"erf", "elementwise_add", "elementwise_mul"});
  test.ExpectKernels({x * ops::Clip(x, {.min = -1, .max = 6})}, {"clip", "elementwise_mul"});
}

TEST(RecognizeActivations, KeepsWhatIsFetched) {
  RewriteTest test;
  const Var x = test.Feed(Spread());
  const Var gate = ops::Sigmoid(x);
  test.ExpectKernels({gate, x * gate}, {"sigmoid", "swish"});
}

TEST(MergeScales, JoinsOnlyWhatRoundsTheSame) {
  RewriteTest test;
  const Var x = test.Feed(RandomSequences({2, 0, 1}, {4}));
  test.ExpectKernels({2 - x * 3}, {"scale"});
  test.ExpectKernels({(x - 2) * 3}, {"scale"});
  test.ExpectKernels({x / 4 + 1}, {"scale"});
  test.ExpectKernels({x / 3 + 1}, {"elementwise_div", "elementwise_add"});
  test.ExpectKernels({x + 2 + 1}, {"elementwise_add", "elementwise_add"});
  test.ExpectKernels({x * 3 * 5}, {"elementwise_mul", "elementwise_mul"});
  const Var shifted = x - 2;
  test.ExpectKernels({shifted, shifted * 3}, {"elementwise_sub", "elementwise_mul"});
}

TEST(MergeScales, LeavesSizesExact) {
  RewriteTest test;
  const Var size = test.Feed(Vector({49}), 1);
  test.ExpectKernels({ops::Floor(size / 49 * 3)}, {"elementwise_div", "elementwise_mul", "floor"});
}

TEST(MergeScales, DropsIdentities) {
  RewriteTest test;
  const auto identities = [](Var x) { return ops::Sum({ops::Cast(ops::Scale(x), x.dtype())}); };
  const Var x = test.Feed(Spread());
  test.ExpectKernels({identities(x), identities(test.Weight(Vector<int64_t>({7})))}, {});
  const Var y = ops::Sin(x);
  test.ExpectKernels({y, identities(y), ops::Cos(identities(y))}, {"sin", "cos"});
}

TEST(FuseLinear, TakesAWholeEpilogue) {
  RewriteTest test;
  const Var x = test.Feed(Random({2, 5, 7}));
  const Var residual = test.Feed(Random({2, 5, 19}, 1));
  const Var product = ops::Matmul(x, test.Weight(Random({7, 19}, 2)));
  const Var biased = product + test.Weight(Random({19}, 3));
  test.ExpectKernels({product}, {"linear"});
  test.ExpectKernels({ops::Relu(biased + residual) * 2}, {"linear"});
  test.ExpectKernels({residual + (1 - ops::Gelu(biased))}, {"linear"});
  test.ExpectKernels({biased * ops::Sigmoid(biased)}, {"linear"});
  test.ExpectKernels({biased, ops::Tanh(biased)}, {"linear", "tanh"});
  test.ExpectKernels({biased + biased}, {"linear", "elementwise_add"});
}

TEST(FuseLinear, AllowsAResidualThatTurnsOutToBroadcast) {
  for (const Shape& shape : {Shape{1, 3, 1}, Shape{2, 1, 5}, Shape{0, 1, 5}}) {
    RewriteTest test;
    const Var product = ops::Matmul(test.Feed(Random({1, 3, 4})), test.Weight(Random({4, 5}, 1)));
    const Var biased = product + test.Weight(Random({5}, 2));
    const Var residual = test.Feed(Random(shape, 3));
    test.ExpectKernels({ops::Sigmoid(biased + residual) * 3}, {"linear"});
    test.ExpectKernels({ops::Sigmoid(biased) * 3 + residual}, {"linear"});
  }
}

TEST(FuseLinear, TakesMatricesThatAreFedOrTransposed) {
  RewriteTest test;
  const Var x = test.Feed(Random({3, 4}));
  test.ExpectKernels({ops::Tanh(ops::Matmul(x, test.Feed(Random({5, 4})), {.trans_y = true}))},
                     {"linear"});
  test.ExpectKernels({ops::Matmul(x, ops::Transpose(test.Weight(Random({5, 4})), {1, 0}))},
                     {"linear"});
}

TEST(FuseLinear, LeavesABiasAlongTheRows) {
  RewriteTest test;
  const Var product = ops::Matmul(test.Feed(Random({4, 4})), test.Weight(Random({4, 4}, 1)));
  test.ExpectKernels({ops::ElementwiseAdd(product, test.Weight(Random({4})), {.axis = 0})},
                     {"linear", "elementwise_add"});
}

TEST(FuseLinear, KeepsTheLoDOfTheFirstTerm) {
  RewriteTest test;
  const Var ragged = test.Feed(RandomSequences({1, 2}, {4}));
  const Var plain = test.Feed(Random({3, 4}));
  const Var weight = test.Weight(Random({4, 4}));
  test.ExpectKernels({ops::Matmul(ragged, weight) + plain}, {"linear"});
  test.ExpectKernels({plain + ops::Matmul(ragged, weight)}, {"linear", "elementwise_add"});
  test.ExpectKernels({ragged + ops::Matmul(plain, weight)}, {"linear", "elementwise_add"});
}

TEST(FoldIntoMatmul, TakesTheHeadsOfAttention) {
  for (const int64_t batch : {1, 2, 5}) {
    RewriteTest test;
    const auto heads = [&](int seed) {
      return ops::Transpose(test.Feed(Random({batch, 7, 3, 5}, seed)), {0, 2, 1, 3});
    };
    const Var scores = ops::Matmul(heads(1), heads(2), {.trans_y = true}) * 0.3;
    test.ExpectKernels({ops::Transpose(ops::Matmul(ops::Sin(scores), heads(3)), {0, 2, 1, 3})},
                       {"strided_matmul", "sin", "strided_matmul"});
  }
}

TEST(FoldIntoMatmul, TakesEveryOrderThatKeepsADenseAxis) {
  std::vector<int64_t> order = {0, 1, 2};
  while (std::next_permutation(order.begin(), order.end())) {
    for (const Shape& shape : {Shape{4, 4, 4}, Shape{1, 4, 4}, Shape{4, 1, 4}, Shape{4, 4, 1}}) {
      RewriteTest test;
      const Var x = ops::Transpose(test.Feed(Random(shape)), order);
      const int64_t depth = shape[static_cast<int>(order[2])];
      const Var product = ops::Matmul(x, test.Feed(Random({1, depth, 3}, 1)));
      std::vector<std::string> kernels = {order[0] != 2 ? "strided_matmul" : "matmul_v2"};
      if (order[0] == 2) kernels.insert(kernels.begin(), "transpose2");
      if (order[2] != 2) kernels.emplace_back("transpose2");
      test.ExpectKernels({ops::Transpose(product, order)}, kernels);
    }
  }
}

TEST(FuseAttention, TakesMasksOfAnyShape) {
  for (const int64_t length : {1, 7, 101}) {
    RewriteTest test;
    const auto heads = [&](int seed) {
      return ops::Transpose(test.Feed(Random({2, length, 3, 9}, seed)), {0, 2, 1, 3});
    };
    const Var scores = ops::Matmul(heads(1) * 0.5, heads(2), {.trans_y = true}) / 3;
    const auto mixed = [&](Var logits) {
      return ops::Transpose(ops::Matmul(ops::Softmax(logits) * 0.9, heads(3)), {0, 2, 1, 3});
    };
    test.ExpectKernels({mixed(scores)}, {"attention"});
    for (const Shape& shape : {Shape{2, 1, 1, length}, Shape{length, length}, Shape{3, 50, 1}}) {
      if (shape[1] == 50 && length != 1) continue;
      test.ExpectKernels({mixed(test.Feed(Random(shape, 4)) + scores)}, {"attention"});
    }
  }
}

TEST(FuseAttention, BroadcastsKeysAndTakesNone) {
  for (const auto& [keys, values] : {std::pair(1, 20), std::pair(0, 0)}) {
    RewriteTest test;
    const Var scores = ops::Matmul(test.Feed(Random({60, 4})), test.Feed(Random({1, 4, keys}, 1)));
    const Var weights = ops::Softmax(scores + test.Feed(Random({values}, 2)));
    test.ExpectKernels({ops::Matmul(weights, test.Feed(Random({2, values, 1}, 3)))}, {"attention"});
  }
}

TEST(FuseAttention, LeavesWeightsThatAreFetchedOrOverAnotherAxis) {
  RewriteTest test;
  const Var x = test.Feed(Random({2, 5, 5}));
  const Var scores = ops::Matmul(x, x);
  const Var weights = ops::Softmax(scores);
  const std::vector<std::string> apart = {"matmul_v2", "softmax", "matmul_v2"};
  test.ExpectKernels({weights, ops::Matmul(weights, x)}, apart);
  test.ExpectKernels({ops::Matmul(ops::Softmax(scores, {.axis = 1}), x)}, apart);
}

TEST(MergeScales, TakesALongChainInPieces) {
  RewriteTest test;
  Var x = test.Feed(Spread());
  for (int i = 0; i < 128; ++i) x = x * -1;
  test.ExpectKernels({x}, {"scale", "scale"});
}

TEST(FuseLinear, DoesNotPackAWeightThatIsEmpty) {
  constexpr int64_t kHuge = int64_t{1} << 43;
  RewriteTest test;
  test.ExpectKernels(
      {ops::Matmul(test.Feed(Dense({0, kHuge}, {})), test.Weight(Dense({kHuge, 0}, {})))},
      {"matmul_v2"});
}

TEST(FoldIntoMatmul, ARankThatDoesNotComeTrueIsAnError) {
  ProgramBuilder b;
  const Var matrix = ops::Squeeze(b.Input("x", {-1, 2, 2}), {.axes = {0}});
  Runnable program(b, {ops::Matmul(ops::Transpose(matrix, {1, 0}), b.Input("y", {2, 2}))});
  EXPECT_ERROR(program.Try({{"x", Iota({3, 2, 2})}, {"y", Iota({2, 2})}}),
               "rank that was foreseen");
}

}  // namespace
}  // namespace lode::test
