#include "ops/layers/control_flow.h"

#include <malloc.h>

#include "ops/ops.h"
#include "tests/support/op_test.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

class ControlFlow : public testing::Test {
 protected:
  // Runs `body` on `initial` as often as the feed "n" says.
  Vars Repeat(const Vars& initial,
              const std::function<Vars(const Var& iteration, const Vars&)>& body) {
    Vars state = {ops::FillConstant(b_, {1}, {.dtype = DType::kInt64})};
    state.insert(state.end(), initial.begin(), initial.end());
    state = While([&](const Vars& now) { return ops::LessThan(now[0], n_); },
                  [&](const Vars& now) {
                    Vars next = body(now[0], {now.begin() + 1, now.end()});
                    next.insert(next.begin(), ops::Increment(now[0]));
                    return next;
                  },
                  state);
    return {state.begin() + 1, state.end()};
  }

  static TensorMap Feeds(int64_t iterations) {
    return {{"x", Vector({1, 2})}, {"n", Vector<int64_t>({iterations})}};
  }

  void Expect(const Vars& fetches, int64_t iterations, const std::vector<Tensor>& expected) {
    for (const bool optimize : {false, true}) {
      EXPECT_TRUE(
          AllNear(Runnable(b_, fetches, {.optimize = optimize}).Run(Feeds(iterations)), expected));
    }
  }

  Var IsPositive() { return ops::GreaterThan(n_, ops::FillAnyLike(n_)); }

  ProgramBuilder b_;
  Var x_ = b_.Input("x", {2});
  Var n_ = b_.Input("n", {1}, DType::kInt64);
};

TEST_F(ControlFlow, ALoopRunsAnyNumberOfTripsAndReadsOuterValuesAndWeights) {
  const Var doubled = ops::Scale(x_, {2});
  const Vars out = Repeat({x_}, [&](const Var&, const Vars& state) -> Vars {
    const Var weight = b_.Parameter({2}, DType::kFloat32, {"", Initializer::Constant(10)});
    return {ops::Sum({state[0], doubled, weight})};
  });
  Expect(out, 0, {Vector({1, 2})});
  Expect(out, 3, {Vector({37, 44})});
}

TEST_F(ControlFlow, LoopVariablesMaySwap) {
  const Vars out = Repeat({x_, ops::Scale(x_, {3})}, [](const Var&, const Vars& state) -> Vars {
    return {state[1], state[0]};
  });
  Expect(out, 3, {Vector({3, 6}), Vector({1, 2})});
}

TEST_F(ControlFlow, ALoopVariableMayGrow) {
  const Vars out = Repeat({x_}, [&](const Var&, const Vars& state) -> Vars {
    return {ops::Concat({state[0], ops::Cast(ops::ShapeOf(state[0]), DType::kFloat32)})};
  });
  EXPECT_EQ(out[0].shape(), Shape({-1}));
  Expect(out, 3, {Vector({1, 2, 2, 3, 4})});
}

TEST_F(ControlFlow, LoopsAndBranchesNest) {
  const Vars out = Repeat({x_}, [&](const Var& outer, const Vars& state) {
    return Repeat(state, [&](const Var& inner, const Vars& now) {
      return Cond(
          ops::Equal(outer, inner), [&]() -> Vars { return {ops::Scale(now[0], {2})}; },
          [&]() -> Vars { return {ops::Scale(now[0], {.bias = 1})}; });
    });
  });
  Expect(out, 2, {Vector({8, 12})});
}

TEST_F(ControlFlow, OnlyTheChosenBranchRuns) {
  const Vars out = Cond(
      IsPositive(), [&]() -> Vars { return {ops::Gather(x_, n_)}; },
      [&]() -> Vars { return {x_}; });
  Expect(out, 1, {Vector({2})});
  Expect(out, -5, {Vector({1, 2})});
  Runnable model(b_, out);
  EXPECT_ERROR(model.Try(Feeds(5)), "conditional_block");
  EXPECT_OK(model.Try(Feeds(1)));
}

TEST_F(ControlFlow, AnArrayCollectsALoopsResults) {
  TensorArray array(b_, {2});
  Repeat({x_}, [&](const Var&, const Vars& state) -> Vars {
    array.Append(state[0]);
    return {ops::Scale(state[0], {2})};
  });
  const Var zero = ops::FillAnyLike(n_);
  const Var first = array.Read(zero);
  const Var stacked = array.Stack(1);
  array.Write(zero, ops::Scale(x_, {-1}));
  Expect({first, stacked, array.Concat(), array.Length()}, 3,
         {Vector({1, 2}), Dense({2, 3}, {1, 2, 4, 2, 4, 8}), Vector({-1, -2, 2, 4, 4, 8}),
          Vector<int64_t>({3})});
  EXPECT_ERROR(Runnable(b_, {first}).Try(Feeds(0)), "index 0 is outside an array of 0 elements");
  EXPECT_ERROR(Runnable(b_, {stacked}).Try(Feeds(0)), "the array is empty");
}

TEST_F(ControlFlow, GapsAndWildIndicesInAnArrayAreErrors) {
  TensorArray array(b_, {2});
  array.Write(n_, x_);
  Runnable model(b_, {array.Read(ops::FillAnyLike(n_))});
  EXPECT_ERROR(model.Try(Feeds(1)), "element 0 of the array was never written");
  EXPECT_ERROR(model.Try(Feeds(1LL << 40)), "far outside");
  EXPECT_ERROR(model.Try(Feeds(-1)), "index -1");
}

TEST_F(ControlFlow, MemoryDoesNotGrowWithTheIterationCount) {
  const Vars out = Repeat({ops::Tile(x_, {5000})}, [](const Var&, const Vars& state) -> Vars {
    return {ops::Relu(ops::Flip(state[0], {0}))};
  });
  Runnable model(b_, out);
  // Until it is finished, a call holds whatever its iterations left behind.
  const auto held_after = [&](int64_t iterations) {
    const PendingRun run = model.plan.Start(model.scope, Feeds(iterations));
    return mallinfo2().uordblks + mallinfo2().hblkhd;
  };
  const size_t few = held_after(3);
  EXPECT_LE(held_after(2000), few + 20'000);
}

TEST_F(ControlFlow, ABodyThatChangesATypeIsRefused) {
  Repeat({x_}, [&](const Var& iteration, const Vars&) -> Vars { return {iteration}; });
  EXPECT_ERROR(b_.status(), "While: result 1 is int64 [1], but must have the dtype");
}

TEST_F(ControlFlow, BranchesMustAgree) {
  Cond(
      IsPositive(), [&]() -> Vars { return {x_}; },
      [&]() -> Vars {
        return {x_, x_};
      });
  EXPECT_ERROR(b_.status(), "expected 1 results, but got 2");
}

TEST_F(ControlFlow, AConditionMustBeOneBool) {
  While([](const Vars& state) { return state[0]; }, [](const Vars& state) { return state; }, {x_});
  EXPECT_ERROR(b_.status(), "must be one bool");
}

TEST_F(ControlFlow, AVariableCannotEscapeItsBranch) {
  Var inner;
  Cond(
      IsPositive(), [&]() -> Vars { return {inner = ops::Relu(x_)}; },
      [&]() -> Vars { return {x_}; });
  ops::Relu(inner);
  EXPECT_ERROR(b_.status(), "was made inside a loop or a branch that has ended");
}

TEST_F(ControlFlow, DamagedBlocksAreRefused) {
  const Program program = Must(b_.Build(Repeat({x_}, [](const Var&, const Vars& s) { return s; })));
  const auto compile_with = [&](const std::function<void(Program&)>& damage) {
    Program damaged = program;
    damage(damaged);
    return Plan::Compile(damaged);
  };
  EXPECT_ERROR(compile_with([](Program& p) { p.blocks.pop_back(); }), "runs block 1");
  EXPECT_ERROR(compile_with([](Program& p) { p.blocks[1].ops.push_back(p.blocks[0].ops.back()); }),
               "one of its own");
  EXPECT_ERROR(compile_with([](Program& p) { p.blocks[1].ops.pop_back(); }), "could not end");
  EXPECT_ERROR(compile_with([](Program& p) { p.blocks[0].ops.back().attrs.clear(); }),
               "no sub_block");
}

TEST(SelectInput, PicksByPosition) {
  const auto select = [](int32_t mask) {
    return OpTest("select_input")
        .Input("X", Vector({1}))
        .Input("X", Vector({2, 3}))
        .Input("Mask", Vector<int32_t>({mask}));
  };
  select(0).Expect(Vector({1}));
  select(1).Expect(Vector({2, 3}));
  select(2).ExpectError("Mask is 2");
}

TEST(Increment, AddsItsStep) {
  OpTest("increment").Input("X", Vector({1.5})).Expect(Vector({2.5}));
  OpTest("increment")
      .Input("X", Vector<int64_t>({1LL << 60}))
      .Attr("step", -1.0F)
      .Expect(Vector<int64_t>({(1LL << 60) - 1}));
  OpTest("increment").Input("X", Vector({1, 2})).ExpectError("one number");
}

TEST_F(ControlFlow, TheGapsInAnArrayCountAsMemory) {
  TensorArray array(b_, {2});
  Repeat({}, [&](const Var& iteration, const Vars&) -> Vars {
    array.Write(ops::Scale(iteration, {60000}), x_);
    return {};
  });
  Runnable program(b_, {array.Length()}, {.limits = {.max_memory = 1 << 20}});
  EXPECT_OK(program.Try(Feeds(1)));
  EXPECT_ERROR(program.Try(Feeds(3)), "raise max_memory");
}

TEST_F(ControlFlow, AnArrayCannotHoldAnArray) {
  TensorArray array(b_, {2});
  array.Append(x_);
  array.Append(x_);
  Program program = Must(b_.Build({array.Length()}));
  OpDesc& write = program.blocks[0].ops.end()[-2];
  write.inputs["X"] = write.outputs["Out"];
  EXPECT_ERROR(Runnable(program, b_.startup()).Try(Feeds(0)), "an element must be a tensor");
}

TEST_F(ControlFlow, JoiningEmptyElementsChecksTheirSizes) {
  TensorArray array(b_, {-1, -1});
  array.Append(ops::FillConstant(b_, {0, int64_t{1} << 40}));
  b_.AppendOp("tensor_array_to_tensor", {{"X", {b_.Find("array_0")}}}, {{"axis", 1}});
  Program program = Must(b_.Build({}));
  program.fetches = program.blocks[0].ops.back().outputs["OutIndex"];
  EXPECT_ERROR(Runnable(program, b_.startup()).Try(Feeds(0)), "does not fit the int32");
}

}  // namespace
}  // namespace lode::test
