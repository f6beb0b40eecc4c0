// Steps that overlap each other, or another write to their scope.
#include <gtest/gtest.h>

#include <thread>

#include "ops/layers/control_flow.h"
#include "ops/layers/operators.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

// Each step appends its digit to "number", so that shows which steps were applied, and in what
// order.
class Overlap : public testing::Test {
 protected:
  static Runnable Appender() {
    ProgramBuilder b;
    const Var number = b.State("number", {1}, DType::kFloat32, Initializer::Constant(0));
    const Var base = b.State("base", {1}, DType::kFloat32, Initializer::Constant(10));
    Overwrite(number, number * base + b.Input("digit", {1}));
    return {b, {number}};
  }

  static TensorMap Digit(float digit) { return {{"digit", Vector({digit})}}; }
  PendingRun Start(float digit) { return model_.plan.Start(model_.scope, Digit(digit)); }
  float Number() const { return model_.scope.tensors().at("number").values<float>()[0]; }

  Runnable model_ = Appender();
};

TEST_F(Overlap, PendingStepsAreAppliedInTheOrderThatTheyFinish) {
  PendingRun one = Start(1);
  PendingRun two = Start(2);
  PendingRun three = Start(3);
  EXPECT_OK(two.Finish());
  model_.Run(Digit(4));
  EXPECT_OK(one.Finish());
  EXPECT_TRUE(Near(Must(three.Finish())[0], Vector({2413})));
  EXPECT_EQ(Number(), 2413);
}

TEST_F(Overlap, AStepBuildsOnWhatIsSetMeanwhile) {
  PendingRun pending = Start(1);
  model_.scope.Set("number", Vector({7}));
  EXPECT_OK(pending.Finish());
  EXPECT_EQ(Number(), 71);

  const auto set_from_another_thread = [&] {
    std::jthread([&] { model_.scope.Set("number", Vector({5})); }).join();
    return false;
  };
  EXPECT_OK(model_.plan.Run(model_.scope, Digit(2), {set_from_another_thread}));
  EXPECT_EQ(Number(), 52);
}

TEST_F(Overlap, AStepKeepsTheValuesThatItOnlyReads) {
  model_.Run(Digit(1));
  PendingRun pending = Start(2);
  model_.scope.Set("base", Vector({100}));
  EXPECT_OK(pending.Finish());
  EXPECT_EQ(Number(), 12);
}

TEST_F(Overlap, NoStepOfManyThreadsIsLost) {
  model_.scope.Set("base", Vector({1}));
  const auto take_steps = [&] {
    for (int i = 0; i < 100; ++i) {
      PendingRun pending = Start(1);
      model_.Run(Digit(1));
      EXPECT_OK(pending.Finish());
    }
  };
  {
    const std::jthread first(take_steps);
    const std::jthread second(take_steps);
  }
  EXPECT_EQ(Number(), 400);
}

}  // namespace
}  // namespace lode::test
