#include <gmock/gmock.h>

#include "framework/device/backend.h"
#include "ops/ops.h"
#include "tests/support/programs.h"
#include "tests/support/random_program.h"

namespace lode::test {
namespace {

using testing::ElementsAre;

TEST(Plan, RandomProgramsEqualTheReferencePath) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    const auto [program, startup] = MakeRandomProgram(seed);
    Runnable reference(program, startup, {.optimize = false});
    Runnable optimised(program, startup);
    // Sizes that grow, shrink and grow, so that layouts are both kept and made again.
    for (const int sequences : {3, 9, 1, 20}) {
      const TensorMap feeds = RandomProgramFeeds(seed + sequences, sequences);
      ASSERT_TRUE(AllNear(optimised.Run(feeds), reference.Run(feeds)));
    }
  }
}

// Unlike the tests in tests/gpu, this one can run on a real GPU.
TEST(Plan, RandomProgramsWithRandomGuardsEqualTheReferencePath) {
  if (const auto gpu = GpuBackend(0); !gpu.ok()) GTEST_SKIP() << gpu.status().message();
  for (int seed = 1000; seed < 1050; ++seed)
    ASSERT_NO_FATAL_FAILURE(CheckRandomGuardedProgram(seed));
}

TEST(Plan, SameInputGivesSameBits) {
  const auto [program, startup] = MakeRandomProgram(3);
  Runnable model(program, startup);
  const TensorMap feeds = RandomProgramFeeds(1, 12);
  const std::vector<Tensor> first = model.Run(feeds);
  for (int i = 0; i < 10; ++i) {
    model.Run(RandomProgramFeeds(i, 1 + 3 * i));
    if (i == 5) model.plan.Trim();
    EXPECT_TRUE(AllNear(model.Run(feeds), first, {0, 0}));
  }
}

TEST(Plan, NeverWritesFeedsOrEarlierResults) {
  ProgramBuilder b;
  const Var x = b.Input("x", {-1});
  Runnable model(b, {ops::Exp(ops::Relu(ops::Reshape(x, {-1}))), ops::Relu(x)});
  const Tensor feed = Vector({-1, 0});
  const std::vector<Tensor> first = model.Run({{"x", feed}});
  model.Run({{"x", Vector({5, 6})}});
  EXPECT_TRUE(Near(feed, Vector({-1, 0})));
  EXPECT_TRUE(AllNear(first, {Vector({1, 1}), Vector({0, 0})}));
}

TEST(Plan, FetchesAnIntermediateValueAndPrunesTheRest) {
  ProgramBuilder b;
  const Var hidden = ops::Abs(b.Input("x", {-1}));
  const Var out = ops::ElementwiseAdd(ops::Square(hidden), b.Input("y", {-1}));
  const TensorMap feeds = {{"x", Vector({-3})}, {"y", Vector({1})}};
  Runnable both(b, {out}, {.fetch = {hidden.name(), out.name()}});
  EXPECT_TRUE(AllNear(both.Run(feeds), {Vector({3}), Vector({10})}));

  Runnable pruned(b, {out}, {.fetch = {hidden.name()}});
  EXPECT_THAT(Outline(Must(pruned.plan.Report()).steps), ElementsAre("abs@cpu"));
  ASSERT_EQ(pruned.plan.feeds().size(), 1U);
  EXPECT_OK(pruned.Try(feeds));
  EXPECT_ERROR(Plan::Compile(Must(b.Build({out})), {.fetch = {"nope"}}), "cannot fetch 'nope'");
}

TEST(Plan, RefusesAnOpWithAnAbsurdListOfInputs) {
  ProgramBuilder b;
  const Var x = b.Input("x", {2});
  Program program = Must(b.Build({ops::Concat({x, x})}));
  program.blocks[0].ops[0].inputs["X"].resize(20'000, "x");
  EXPECT_ERROR(Plan::Compile(program), "slot X has 20000 variables, but takes at most 16384");
}

TEST(Plan, RefusesBadFeedsAndGoesOn) {
  ProgramBuilder b;
  Runnable model(b, {ops::Relu(b.Input("words", {-1, 2}, DType::kFloat32, 1))});
  const Tensor good = WithLoD(Iota({3, 2}), {{0, 1, 3}});
  const auto feed = [&](const Tensor& tensor) { return model.Try({{"words", tensor}}); };
  EXPECT_ERROR(model.Try(), "feed 'words' (float32 [-1, 2] lod_level 1) is missing");
  EXPECT_ERROR(model.Try({{"word", good}}), "no feed 'word'; it takes 'words'");
  EXPECT_ERROR(model.Try({{"words", good}, {"z", good}}), "no feed 'z'");
  EXPECT_ERROR(feed(Converted(good, DType::kFloat64)),
               "feed 'words': it is float64, but the program takes float32");
  EXPECT_ERROR(feed(WithLoD(Iota({3}), {{0, 3}})), "takes rank 2");
  EXPECT_ERROR(feed(WithLoD(Iota({3, 4}), {{0, 3}})), "takes [-1, 2]");
  EXPECT_ERROR(feed(Iota({3, 2})), "feed 'words': it is a plain tensor");
  EXPECT_ERROR(feed(WithLoD(good, {{0, 2}, {0, 1, 3}})), "2 LoD levels");
  EXPECT_TRUE(Near(Must(feed(good))[0], good));
}

TEST(Plan, StaleSizesInLoadedProgramsAreNotEnforced) {
  ProgramBuilder b;
  const Var x = b.Input("x", {2, 2});
  Program program = Must(b.Build({ops::ShapeOf(ops::Relu(x))}));
  program.blocks[0].vars["x"].exact = false;
  Runnable model(program, Program());
  EXPECT_TRUE(Near(model.Run({{"x", Iota({3, 5})}})[0], Vector<int32_t>({3, 5})));
}

TEST(Plan, KernelErrorsNameTheFeed) {
  ProgramBuilder b;
  Runnable model(b, {ops::LookupTable(b.Parameter({3, 2}), b.Input("ids", {-1}, DType::kInt64))});
  EXPECT_ERROR(model.Try({{"ids", Vector<int64_t>({0, 3})}}),
               "feed 'ids': id 3 at row 1 is outside the table's 3 rows");
  EXPECT_OK(model.Try({{"ids", Vector<int64_t>({0, 2})}}));
}

TEST(Plan, ARunCanBeStoppedBetweenSteps) {
  const auto [program, startup] = MakeRandomProgram(7);
  Runnable model(program, startup);
  const TensorMap feeds = RandomProgramFeeds(1, 4);
  const std::vector<Tensor> expected = model.Run(feeds);
  int asked = 0;
  EXPECT_ERROR(model.plan.Run(model.scope, feeds, {[&] { return ++asked == 3; }}), "stopped");
  EXPECT_TRUE(AllNear(model.Run(feeds), expected));
}

TEST(Plan, AnAbsurdSizeIsAnErrorAndThePlanLives) {
  ProgramBuilder b;
  const Var sizes = b.Input("sizes", {2}, DType::kInt64);
  Runnable model(b, {ops::Mean(ops::FillConstant(b, {}, {.value = 2, .shape_tensor = sizes}))});
  EXPECT_ERROR(model.Try({{"sizes", Vector<int64_t>({1LL << 40, 1LL << 40})}}), "too large");
  EXPECT_EQ(model.Run({{"sizes", Vector<int64_t>({2, 2})}})[0].values<float>()[0], 2);
}

TEST(Plan, ShapeArithmeticKeepsOneSegmentAndDataDependenceEndsIt) {
  ProgramBuilder b;
  const Var x = ops::Exp(b.Input("x", {-1, 2}));
  const Var sized = ops::FillConstant(b, {}, {.shape_tensor = ops::Scale(ops::ShapeOf(x), {2})});
  const Var picked = ops::Relu(ops::MaskedSelect(x, ops::Equal(x, x)));
  const TensorMap feeds = {{"x", Iota({3, 2})}};

  const PlanReport one = Must(Runnable(b, {sized}).plan.Report(feeds));
  EXPECT_EQ(one.steps.back().segment, 0);
  EXPECT_TRUE(one.sizes_complete);
  EXPECT_EQ(Runnable(b, {sized}).Run(feeds)[0].shape(), Shape({6, 4}));

  const PlanReport two = Must(Runnable(b, {picked}).plan.Report(feeds));
  EXPECT_EQ(two.steps.back().segment, 1);
  EXPECT_EQ(two.variables.back().bytes, 3U * 2 * 4);  // The upper bound.
}

TEST(Plan, ALongChainNeedsTheMemoryOfAShortOne) {
  const auto peak = [](int length) {
    ProgramBuilder b;
    Var x = b.Input("x", {100, 100});
    for (int i = 0; i < length; ++i) x = ops::Cumsum(ops::Sin(x));
    return Must(Runnable(b, {x}).plan.Report()).peak_bytes[CPUPlace()];
  };
  EXPECT_EQ(peak(50), peak(3));
  EXPECT_LE(peak(50), 3 * 40'000U);
}

TEST(Plan, PrintsItsSteps) {
  ProgramBuilder b;
  const Var out = ops::Relu(ops::Matmul(b.Input("x", {-1, 4}), b.Parameter({4, 4})));
  const std::string text = Cat(Must(Runnable(b, {out}, {.optimize = false}).plan.Report()));
  EXPECT_THAT(text, testing::HasSubstr("launch  relu -> relu_0.tmp_0  [cpu: default]"));
  EXPECT_THAT(text, testing::HasSubstr("Weights: cpu 64 B"));
}

}  // namespace
}  // namespace lode::test
