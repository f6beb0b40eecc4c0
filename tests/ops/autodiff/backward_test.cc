#include "ops/autodiff/backward.h"

#include <gmock/gmock.h>

#include "ops/autodiff/gradients.h"
#include "ops/layers/control_flow.h"
#include "ops/layers/layers.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "tests/support/op_test.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

class Backward : public testing::Test {
 protected:
  Backward() { b_.StopGradient(x_, false); }

  void Expect(const Vars& fetches, const std::vector<Tensor>& expected) {
    for (const bool optimize : {false, true}) {
      Runnable program(b_, fetches, {.optimize = optimize});
      EXPECT_TRUE(AllNear(program.Run({{"x", Vector({1, 2, 3})}}), expected));
    }
  }

  Var Weight(const std::string& name, double value, bool trainable = true) {
    return b_.Parameter({3}, DType::kFloat32, {name, Initializer::Constant(value), trainable});
  }

  ProgramBuilder b_;
  Var x_ = b_.Input("x", {3});
};

TEST_F(Backward, TheTermsOfAVariableThatIsReadTwiceAreAdded) {
  const Var gradient = Gradients({x_ * x_ + x_}, {x_})[0];
  EXPECT_EQ(gradient.name(), "x@GRAD");
  Expect({gradient}, {Vector({3, 5, 7})});
}

TEST_F(Backward, AnOutputThatNothingReadsHasAZeroGradient) {
  const Vars parts = ops::Split(x_, 3, {.num = 3});
  Expect(Gradients({parts[0] * 2}, {x_}), {Vector({2, 0, 0})});
}

TEST_F(Backward, AnIntermediateValueHasAGradientAndPassesItOn) {
  const Var doubled = x_ * 2;
  Expect(Gradients({doubled * doubled}, {doubled, x_}), {Vector({4, 8, 12}), Vector({8, 16, 24})});
}

TEST_F(Backward, TargetsAreAddedAndMayBeWeighed) {
  const Var weights = Weight("w", 10);
  Expect(Gradients({x_ * 2, x_ * x_}, {x_}, {.target_gradients = {weights, Var()}}),
         {Vector({22, 24, 26})});
}

TEST_F(Backward, AStoppedValueIsAConstant) {
  const Var marked = x_ * 2;
  const Var listed = x_ * 3;
  b_.StopGradient(marked);
  Expect(Gradients({marked * x_ + listed}, {x_}, {.stop = {listed}}), {Vector({2, 4, 6})});
  EXPECT_FALSE(Gradients({marked * 2}, {x_})[0].valid());
  EXPECT_OK(b_.status());
}

TEST_F(Backward, OnlyTrainableParametersThatTheLossReadsHaveGradients) {
  Weight("unused", 1);
  const Var loss = ops::Mean(x_ * Weight("b", 2) * Weight("frozen", 3, false) + Weight("a", 1));
  const std::vector<ParameterGradient> pairs = AppendBackward(loss);
  ASSERT_EQ(pairs.size(), 2);
  EXPECT_EQ(pairs[0].parameter.name(), "a");
  Expect({pairs[1].gradient}, {Vector({1, 2, 3})});
}

TEST_F(Backward, AValueThatIsOverwrittenLaterIsKept) {
  const Var value = x_ + 1;
  const Var square = value * value;
  Overwrite(value, x_ * 10);
  Expect(Gradients({square + value}, {x_}), {Vector({14, 16, 18})});
}

TEST_F(Backward, GradientsCanBeAskedForTwice) {
  const Var first = Gradients({x_ * x_}, {x_})[0];
  Expect({first, Gradients({x_ * 5}, {x_})[0]}, {Vector({2, 4, 6}), Vector({5, 5, 5})});
}

TEST_F(Backward, GradientOpsTakeTheGuardsOfTheirForwardOps) {
  const auto guarded = [&](const char* device, const Var& input) {
    const DeviceGuard guard(b_, device);
    return ops::Tanh(input);
  };
  const Var y = guarded("gpu:1", guarded("cpu", x_));
  Gradients({y}, {x_});
  std::vector<std::string_view> devices;
  for (const OpDesc& op : b_.program().blocks[0].ops) devices.push_back(op.device());
  EXPECT_THAT(devices, testing::ElementsAre("cpu", "gpu:1", "gpu:1", "gpu:1", "cpu", "cpu"));
}

TEST_F(Backward, AnOpWithNoGradientIsNamedAndTheProgramStaysAsItWas) {
  const Var first = Gradients({ops::Tanh(x_)}, {x_})[0];
  const size_t op_count = b_.program().blocks[0].ops.size();
  EXPECT_ERROR(b_.Attempt([&] { Gradients({first}, {x_}); }), "cannot differentiate tanh_backward");
  EXPECT_EQ(b_.program().blocks[0].ops.size(), op_count);
}

TEST_F(Backward, BadRequestsAreExplained) {
  EXPECT_ERROR(b_.Attempt([&] { AppendBackward(x_); }), "must be one number; take its mean");
  const Var ids = b_.Input("ids", {3}, DType::kInt64);
  EXPECT_ERROR(b_.Attempt([&] { Gradients({x_}, {ids}); }), "only floating-point tensors");
  EXPECT_ERROR(b_.Attempt([&] { Gradients({x_}, {x_}, {.target_gradients = {ids}}); }),
               "the gradient given for 'x' is int64");
}

TEST_F(Backward, ADamagedProgramIsRefused) {
  Program program = Must(b_.Build({ops::Split(x_, 1)[0] * 2}));
  program.blocks.push_back({.parent = 0});
  program.blocks[0].ops[1].attrs["sub_block"] = 1;
  ProgramBuilder loaded(program);
  Gradients({loaded.Find(program.fetches[0])}, {loaded.Find("x")});
  EXPECT_ERROR(loaded.status(), "fill_constant: attribute 'sub_block'");
}

TEST_F(Backward, AnArraysGradientIsNotAddedToItself) {
  const Var gradient =
      ops::ElementGradient(x_, ops::FillConstant(b_, {1}, {.dtype = DType::kInt64}));
  EXPECT_ERROR(Runnable(b_, {ops::AddArrayGradients(gradient, gradient)}).Try({{"x", Iota({3})}}),
               "one gradient");
}

TEST(ArrayGradients, CheckTheirDTypesWhenTheyRun) {
  OpTest("split_gradient")
      .Input("X", Iota({2}))
      .Input("Sizes", Vector<int8_t>({1, 1}))
      .Attr("axis", 0)
      .Attr("use_stack", false)
      .ExpectError("must be int32 or int64");
  OpTest("take_element_gradient")
      .Input("X", Vector<int8_t>({}))
      .Input("I", Vector<int64_t>({0}))
      .ExpectError("must be float32 or float64");
}

}  // namespace
}  // namespace lode::test
