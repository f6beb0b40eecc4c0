#include "ops/layers/control_flow.h"

#include "framework/builder/block_writer.h"
#include "ops/autodiff/backward.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "tests/support/gradient_check.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

class LoopGradients : public testing::Test {
 protected:
  using Body = std::function<Var(const Var& iteration, const Var& state)>;

  Var Repeat(const Var& count, const Var& initial, const Body& body) {
    return While([&](const Vars& now) { return now[0] < count; },
                 [&](const Vars& now) -> Vars {
                   return {now[0] + 1, body(now[0], now[1])};
                 },
                 {Index(0), initial})[1];
  }

  Var Index(double value) {
    return ops::FillConstant(b_, {1}, {.dtype = DType::kInt64, .value = value});
  }

  static Var Either(const Var& condition, const std::function<Var()>& yes,
                    const std::function<Var()>& no) {
    return Cond(
        condition, [&]() -> Vars { return {yes()}; }, [&]() -> Vars { return {no()}; })[0];
  }

  // For each number of iterations, none included.
  void Check(const Vars& results, int64_t fewest_iterations = 0) {
    for (int64_t iterations = fewest_iterations; iterations < 4; ++iterations) {
      SCOPED_TRACE(Cat(iterations, " iterations"));
      const auto values = [](int seed) { return Converted(Random({2, 2}, seed), DType::kFloat64); };
      ExpectGradients({Must(b_.Build(results)),
                       {{"x", values(1)}, {"w", values(2)}, {"n", Vector<int64_t>({iterations})}}});
    }
  }

  ProgramBuilder b_;
  Var x_ = b_.Input("x", {2, 2}, DType::kFloat64);
  Var w_ = b_.Parameter({2, 2}, DType::kFloat64, {"w"});
  Var n_ = b_.Input("n", {1}, DType::kInt64);
};

TEST_F(LoopGradients, ACounterThatIsAddedUpHasAGradientToo) {
  const Var x = ops::FillConstant(b_, {1}, {.value = 1});
  const Var i = ops::FillConstant(b_, {1}, {.value = 1});
  const Vars last = While([](const Vars& v) { return v[1] < 3; },
                          [](const Vars& v) -> Vars {
                            return {v[0] + v[1], v[1] + 1};
                          },
                          {x, i});
  EXPECT_TRUE(
      AllNear(Runnable(b_, Gradients({last[0]}, {x, i})).Run(), {Vector({1}), Vector({2})}));
}

TEST_F(LoopGradients, AWeightIsUsedBeforeInsideAndAfterALoop) {
  const Var last = Repeat(n_, x_ * w_, [&](const Var&, const Var& state) {
    return ops::Tanh(ops::Matmul(state, w_) + x_);
  });
  Check({last * w_});
}

TEST_F(LoopGradients, TheInnerLoopRunsMoreOftenOnEachIterationOfTheOuter) {
  Check({Repeat(n_, x_, [&](const Var& iteration, const Var& outer) {
    const Var gate = ops::Sigmoid(outer);
    return outer * Repeat(iteration, gate, [&](const Var&, const Var& inner) {
             return ops::Tanh(inner * w_ + gate);
           });
  })});
}

TEST_F(LoopGradients, ABranchInsideALoop) {
  Check({Repeat(n_, x_, [&](const Var& iteration, const Var& state) {
    return Either(
        ops::Equal(iteration, Index(1)), [&] { return state * state; },
        [&] { return ops::Tanh(state * w_); });
  })});
}

TEST_F(LoopGradients, ALoopInsideABranch) {
  const auto loop = [&] { return Repeat(n_, x_, [&](auto, const Var& s) { return s * s + w_; }); };
  Check({Either(n_ > 1, loop, [&] { return x_; })});
}

TEST_F(LoopGradients, TheWeightOfABranchThatIsNotTakenGetsZeros) {
  const Var other = b_.Parameter({2, 2}, DType::kFloat64, {"other"});
  const Var loss = ops::Mean(Either(
      n_ > 0, [&] { return w_ * 4; }, [&] { return other * 8; }));
  const std::vector<ParameterGradient> pairs = AppendBackward(loss);
  Runnable program(b_, {pairs.at(0).gradient, pairs.at(1).gradient});
  const auto filled = [](double value) { return Dense<double>({2, 2}, std::vector(4, value)); };
  EXPECT_TRUE(AllNear(program.Run({{"n", Vector<int64_t>({1})}}), {filled(0), filled(1)}));
  EXPECT_TRUE(AllNear(program.Run({{"n", Vector<int64_t>({0})}}), {filled(2), filled(0)}));
}

TEST_F(LoopGradients, VariablesSwapAndOneIsNeverRead) {
  const Vars last = While([&](const Vars& v) { return v[0] < n_; },
                          [&](const Vars& v) -> Vars {
                            return {v[0] + 1, v[2], v[1] * v[2], ops::Tanh(v[1])};
                          },
                          {Index(0), x_, w_, x_});
  Check({last[1], last[3]});
}

TEST_F(LoopGradients, AValueGrowsOnEachIteration) {
  const Var rows = ops::Gather(x_, b_.Input("rows", {-1}, DType::kInt64));
  const Var last = Repeat(n_, rows, [&](const Var&, const Var& state) {
    return ops::Concat({ops::Tanh(state), ops::Matmul(state, w_)});
  });
  const Tensor values = Converted(Random({2, 2}), DType::kFloat64);
  ExpectGradients({Must(b_.Build({last})),
                   {{"x", values},
                    {"w", values},
                    {"rows", Vector<int64_t>({1})},
                    {"n", Vector<int64_t>({3})}}});
}

TEST_F(LoopGradients, AnOuterVariableIsOverwrittenInALoop) {
  const Var total = x_ * 2;
  Repeat(n_, x_, [&](const Var&, const Var& state) {
    Overwrite(total, total * w_ + state);
    return state;
  });
  Check({total});
}

TEST_F(LoopGradients, AnArrayIsWrittenReadOverwrittenAndJoined) {
  TensorArray steps(b_);
  steps.Append(x_);
  Repeat(n_, x_, [&](const Var& iteration, const Var& state) {
    steps.Append(ops::Tanh(steps.Read(iteration) * w_) * steps.Read(Index(0)));
    return state;
  });
  const Var stacked = steps.Stack(1);
  steps.Write(Index(0), w_ * w_);
  Check({stacked, steps.Concat(1), steps.Read(n_)});
}

// Files spell a conditional so: each branch writes a variable of its own.
TEST_F(LoopGradients, AChoiceBetweenVariablesOfWhichOnlyOneHasAValue) {
  internal::BlockWriter writer(b_);
  Vars choices;
  for (const Var& condition : {n_ < 2, n_ >= 2}) {
    const Var& result = choices.emplace_back(writer.Declare("branch", x_.desc()));
    writer.AppendWithBody(
        {"conditional_block", {{"Cond", {condition.name()}}}, {}, {{"is_scalar_condition", true}}},
        "Input", "Scope", [&] { Overwrite(result, choices.size() == 1 ? x_ * w_ : x_ * x_); });
  }
  const Var mask = ops::Cast(n_ >= 2, DType::kInt32);
  Check(b_.AppendOp("select_input", {{"X", choices}, {"Mask", {mask}}}).at(0));
}

TEST_F(LoopGradients, OnlyWhatTheGradientsReadIsKeptFromEachIteration) {
  Gradients({Repeat(n_, w_,
                    [&](const Var&, const Var& s) {
                      return ops::Tanh(ops::Scale(ops::Scale(s, {2}), {3}));
                    })},
            {w_});
  // The result of tanh, and the state for its shape.
  EXPECT_EQ(std::ranges::count(b_.program().blocks[1].ops, "write_to_array", &OpDesc::type), 2);
}

TEST_F(LoopGradients, TheyCannotBeAskedForInsideALoop) {
  Repeat(n_, w_, [&](const Var&, const Var& state) { return Gradients({state * w_}, {w_})[0]; });
  EXPECT_ERROR(b_.status(), "inside a loop or a branch");
}

}  // namespace
}  // namespace lode::test
