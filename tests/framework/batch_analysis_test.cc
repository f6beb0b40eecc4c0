#include "framework/analysis/batch_analysis.h"

#include "ops/layers/control_flow.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "tests/support/tensors.h"

namespace lode::test {
namespace {

class BatchAnalysisTest : public testing::Test {
 protected:
  // The axis, and then the op through which examples have mixed, if they have.
  std::string Describe(const Var& var) const {
    const Program program = Must(b_.Build({var}));
    const internal::BatchFacts facts =
        Must(internal::BatchAnalysis::Of(program)).FactsOf(var.name());
    return Cat(facts.layout.axis, facts.mixed_by != nullptr ? " " + facts.mixed_by->type : "");
  }

  ProgramBuilder b_;
  Var x_ = b_.Input("x", {-1, -1, 4});
};

TEST_F(BatchAnalysisTest, FollowsTheAxisOfTheBatch) {
  const Var steps_first = ops::Transpose(x_, {1, 0, 2});
  EXPECT_EQ(Describe(steps_first), "1");
  EXPECT_EQ(Describe(ops::ReduceMax(steps_first, {.dim = {0}})), "0");
  EXPECT_EQ(Describe(ops::Matmul(x_, b_.Parameter({4, 2}))), "0");
  EXPECT_EQ(Describe(b_.Input("setting", {3}) * 2), "-1");
}

TEST_F(BatchAnalysisTest, NamesTheOpThatMixesExamples) {
  EXPECT_EQ(Describe(ops::Relu(ops::Softmax(x_, {.axis = 0}))), "0 softmax");
  EXPECT_EQ(Describe(x_ - ops::Mean(x_)), "0 mean");
  EXPECT_EQ(Describe(ops::Reshape(ops::Transpose(x_, {1, 0, 2}), {{-1, 4}})), "-1 reshape2");
  EXPECT_EQ(Describe(x_ * ops::Cast(ops::Slice(ops::ShapeOf(x_), {0}, {1}, {2}), x_.dtype())), "0");
  EXPECT_EQ(Describe(x_ * ops::Cast(ops::Slice(ops::ShapeOf(x_), {0}, {0}, {1}), x_.dtype())),
            "0 cast");
}

TEST_F(BatchAnalysisTest, ExamplesMixThroughAConditionOrALaterIteration) {
  const auto same = [&] { return Vars{ops::Relu(x_)}; };
  EXPECT_EQ(Describe(Cond(ops::ReduceMax(x_) > 0, same, same)[0]), "0 reduce_max");
  const Vars last = While([](const Vars& v) { return v[0] < 2; },
                          [](const Vars& v) {
                            return Vars{v[0] + 1, v[2], ops::Flip(v[2], {0})};
                          },
                          {ops::FillConstant(b_, {1}), x_, x_});
  EXPECT_EQ(Describe(last[1]), "0 flip");
}

TEST_F(BatchAnalysisTest, RefusesAFeedThatLeavesItsBatchOpen) {
  b_.Input("y", {3, -1, -1});
  EXPECT_ERROR(internal::BatchAnalysis::Of(b_.program()), "leaves open where its examples are");
}

}  // namespace
}  // namespace lode::test
