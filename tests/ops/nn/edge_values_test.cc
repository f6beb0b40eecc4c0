// Losses on a saturated softmax, and a layer norm of nearly equal values.
#include <cmath>

#include "ops/autodiff/backward.h"
#include "ops/layers/control_flow.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "tests/support/op_test.h"
#include "tests/support/programs.h"
#include "tests/support/rewrite_test.h"

namespace lode::test {
namespace {

// The labelled class has the probability exp(-300), which is 0 in float32.
class SaturatedSoftmax : public testing::Test {
 protected:
  SaturatedSoftmax() { b_.StopGradient(logits_, false); }

  void ExpectLossAndGradient(const Var& losses) {
    const Var loss = ops::ReduceSum(losses);
    const Program forward = Must(b_.Build({loss}));
    const Program both = Must(b_.Build({loss, Gradients({loss}, {logits_})[0]}));
    for (const bool optimize : {false, true}) {
      EXPECT_TRUE(
          AllNear(Runnable(forward, {}, {.optimize = optimize}).Run(feeds_), {Dense({}, {300})}));
      EXPECT_TRUE(AllNear(Runnable(both, {}, {.optimize = optimize}).Run(feeds_),
                          {Dense({}, {300}), Dense({1, 3}, {1, 0, -1})}));
    }
  }

  ProgramBuilder b_;
  Var logits_ = b_.Input("logits", {-1, 3});
  Var label_ = b_.Input("label", {-1, 1}, DType::kInt64);
  Var p_ = ops::Softmax(logits_);
  TensorMap feeds_ = {{"logits", Dense({1, 3}, {200, 0, -100})},
                      {"label", Dense<int64_t>({1, 1}, {2})}};
};

TEST_F(SaturatedSoftmax, GivesACrossEntropyFromTheLogits) {
  ExpectLossAndGradient(ops::CrossEntropy(p_, label_));
  ExpectLossAndGradient(ops::SoftmaxWithCrossEntropy(p_, label_, {.use_softmax = false}).loss);
}

TEST_F(SaturatedSoftmax, GivesALogarithmFromTheLogits) {
  ExpectLossAndGradient(-ops::TakeAlongAxis(ops::Log(p_), label_, 1));
  ExpectLossAndGradient(-ops::Log(ops::TakeAlongAxis(p_, label_, 1)));
}

TEST_F(SaturatedSoftmax, IsFollowedThroughOpsThatMoveIt) {
  const Var columns = ops::Softmax(ops::Transpose(logits_, {1, 0}), {.axis = 0});
  ExpectLossAndGradient(ops::CrossEntropy(ops::Transpose(columns, {1, 0}), label_));
  ExpectLossAndGradient(ops::CrossEntropy(ops::Reshape(p_, {{-1, 3}}), label_));
  // These probabilities do not add up to 1, and must not be normalised again.
  ExpectLossAndGradient(ops::CrossEntropy(ops::Slice(p_, {1}, {1}, {3}), label_ - 1));
}

TEST_F(SaturatedSoftmax, IsFollowedIntoABranch) {
  ExpectLossAndGradient(Cond(
      ops::ReduceSum(logits_) > 0, [&] { return Vars{ops::CrossEntropy(p_, label_)}; },
      [&] { return Vars{ops::FillAnyLike(ops::CrossEntropy(p_, label_))}; })[0]);
}

TEST_F(SaturatedSoftmax, KeepsTheGradientsThatAreAskedOfItOrStopped) {
  feeds_["logits"] = Dense({1, 3}, {0, 0, 0});
  const Var loss = ops::CrossEntropy(p_, label_);
  ASSERT_TRUE(Gradients({loss}, {logits_})[0].valid());
  EXPECT_TRUE(
      AllNear(Runnable(b_, Gradients({loss}, {p_})).Run(feeds_), {Dense({1, 3}, {0, 0, -3})}));
  b_.StopGradient(p_);
  EXPECT_FALSE(Gradients({loss}, {logits_})[0].valid());
}

TEST_F(SaturatedSoftmax, IsNotTakenFromLogitsThatHaveSinceChanged) {
  feeds_["logits"] = Dense({1, 3}, {0, 0, 0});
  const Var scores = logits_ + 1;
  const Var p = ops::Softmax(scores);
  Overwrite(scores, ops::Cumsum(scores));
  EXPECT_TRUE(AllNear(Runnable(b_, {ops::CrossEntropy(p, label_)}).Run(feeds_),
                      {Dense({1, 1}, {std::log(3.0F)})}));
}

TEST(SoftmaxWithCrossEntropy, TakesLogarithmsOfProbabilities) {
  OpTest("softmax_with_cross_entropy")
      .Input("Logits", Dense({2, 2}, {-1, -2, -3, -4}))
      .Input("Label", Dense<int64_t>({2, 1}, {1, 0}))
      .Attr("log_probabilities", true)
      .Expect(Dense({2, 1}, {2, 3}));
}

TEST(LayerNormEdges, NearlyEqualValuesKeepTheirDifferences) {
  for (const float spread : {0.0F, 512.0F}) {
    RewriteTest test;
    const Var x = test.Feed(Random({3, 37}, 0, 1.7e9F - spread, 1.7e9F + spread + 128), 1);
    test.builder().StopGradient(x, false);
    const Var y = ops::LayerNorm(x).y;
    test.ExpectSameResults({y, Gradients({y * test.Feed(Random({3, 37}))}, {x})[0] * 100},
                           {1e-4, 1e-4});
  }
}

}  // namespace
}  // namespace lode::test
