#include "executor/plan.h"
#include "ops/ops.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

TEST(Diagonal, TakesAnyTwoAxes) {
  OpTest("diagonal").Input("Input", Iota({2, 3, 2})).Expect(Dense({2, 2}, {0, 8, 1, 9}));
  const auto last =
      OpTest("diagonal").Input("Input", Iota({1, 2, 3})).Attr("axis1", -1).Attr("axis2", 1);
  OpTest(last).Attr("offset", -1).Expect(Dense({1, 2}, {1, 5}));
  OpTest(last).Attr("offset", 7).Expect(Dense({1, 0}, {}));
  OpTest(last).Attr("axis2", 2).ExpectError("needs two");
}

TEST(Diagonal, IsSummedEmbeddedAndFilled) {
  OpTest("trace").Input("Input", Iota({3, 3})).Attr("offset", 1).Expect(Dense({}, {6}));
  OpTest("trace").Input("Input", Dense<int32_t>({1, 1}, {4})).Expect(Dense<int32_t>({}, {4}));
  OpTest("diag").Input("Diagonal", Vector({1, 2})).Expect(Dense({2, 2}, {1, 0, 0, 2}));
  OpTest("diag_embed")
      .Input("Input", Dense({2, 1}, {5, 6}))
      .Attr("offset", -1)
      .Attr("dim1", 0)
      .Expect(Dense({2, 2, 2}, {0, 0, 0, 0, 5, 0, 6, 0}));
  const auto fill = OpTest("fill_diagonal_tensor").Input("X", Iota({2, 3})).Attr("offset", 1);
  OpTest(fill).Input("Y", Vector({-1, -2})).Expect(Dense({2, 3}, {0, -1, 2, 3, 4, -2}));
  OpTest(fill).Input("Y", Vector({-1})).ExpectError("must have shape [2]");
}

TEST(TriangleIndices, ListWhatTrilAndTriuKeep) {
  for (int offset = -5; offset <= 5; ++offset) {
    for (const bool lower : {true, false}) {
      std::vector<int64_t> rows, columns;
      for (int i = 0; i < 12; ++i) {
        if (lower ? i % 3 - i / 3 > offset : i % 3 - i / 3 < offset) continue;
        rows.push_back(i / 3);
        columns.push_back(i % 3);
      }
      rows.insert(rows.end(), columns.begin(), columns.end());
      OpTest(lower ? "tril_indices" : "triu_indices")
          .Attr(lower ? "rows" : "row", 4)
          .Attr(lower ? "cols" : "col", 3)
          .Attr("offset", offset)
          .Expect(Dense<int64_t>({2, std::ssize(columns)}, rows));
    }
  }
  OpTest("tril_indices").Attr("rows", -1).Attr("cols", 1).ExpectError("each side");
}

TEST(Logspace, RaisesTheBase) {
  OpTest("logspace")
      .Input("Start", Vector({0}))
      .Input("Stop", Vector({3}))
      .Input("Num", Vector<int32_t>({4}))
      .Input("Base", Vector({2}))
      .Expect(Vector({1, 2, 4, 8}));
}

TEST(OneHot, NeedsNoDepthBesideATensor) {
  Program program;
  program.blocks[0].vars["x"] = {.name = "x", .dtype = DType::kInt32, .shape = {1}};
  program.blocks[0].vars["out"] = {.name = "out"};
  program.blocks[0].ops = {{"one_hot_v2",
                            {{"X", {"x"}}, {"depth_tensor", {"x"}}},
                            {{"Out", {"out"}}},
                            {{"allow_out_of_range", true}}}};
  program.feeds = {"x"};
  program.fetches = {"out"};
  Scope scope;
  EXPECT_TRUE(
      Near(Must(RunOnce(program, scope, {{"x", Vector<int32_t>({2})}}))[0], Dense({1, 2}, {0, 0})));
}

// How often each of the numbers from `low` to `high` comes.
std::vector<int64_t> Tally(const Tensor& drawn, int low, int high) {
  const Tensor counts = OpTest("histogram")
                            .Input("X", drawn)
                            .Attr("min", low)
                            .Attr("max", high + 1)
                            .Attr("bins", high + 1 - low)
                            .Run({"Out"})[0];
  const auto values = counts.values<int64_t>();
  return {values.begin(), values.end()};
}

TEST(Randint, DrawsEachNumberAlike) {
  const auto op = OpTest("randint").Attr("low", -1).Ints("shape", {30, 100}).Attr("seed", 5);
  const std::vector<int64_t> counts = Tally(OpTest(op).Attr("high", 2).Run({"Out"})[0], -1, 1);
  EXPECT_EQ(counts[0] + counts[1] + counts[2], 3000);
  for (const int64_t count : counts) EXPECT_NEAR(count, 1000, 100);
  OpTest(op).Attr("high", -1).ExpectError("less than high");
}

TEST(Randperm, ShufflesBySeed) {
  const auto shuffled = [](int seed) {
    return OpTest("randperm").Attr("n", 50).Attr("seed", seed).Run({"Out"})[0];
  };
  EXPECT_EQ(Tally(shuffled(1), 0, 49), std::vector<int64_t>(50, 1));
  EXPECT_FALSE(Near(shuffled(1), shuffled(2)));
  OpTest("randperm").Attr("n", -1).ExpectError("negative");
}

TEST(Bernoulli, FollowsItsProbabilities) {
  ProgramBuilder builder;
  const Var draws = ops::Bernoulli(ops::Expand(builder.Input("p", {3}), {4000, 3}));
  const Program program = Must(builder.Build({ops::ReduceMean(draws, {.dim = {0}})}));
  Scope scope;
  ASSERT_OK(RunOnce(builder.startup(), scope, {}).status());
  const Tensor p = Vector({0, 0.25, 1});
  EXPECT_TRUE(Near(Must(RunOnce(program, scope, {{"p", p}}))[0], p, {0, 0.1}));
}

TEST(Rrelu, DrawsSlopesOnlyInTraining) {
  const auto op =
      OpTest("rrelu").Input("X", Vector({2, -1, -1})).Attr("lower", 0.25f).Attr("upper", 0.75f);
  OpTest(op).Attr("is_test", true).Expect(Vector({2, -0.5, -0.5}));
  const Tensor drawn = OpTest(op).Attr("seed", 3).Run({"Out"})[0];
  EXPECT_TRUE(Near(drawn, Vector({2, -0.5, -0.5}), {0.25, 0}));
  EXPECT_FALSE(Near(drawn, Vector({2, -0.5, -0.5})));
  OpTest(op).Attr("lower", 0.9f).ExpectError("in that order");
}

}  // namespace
}  // namespace lode::test
