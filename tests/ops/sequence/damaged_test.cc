// Programs and batches that only a damaged file or request holds.
#include "ops/ops.h"
#include "tests/ops/sequence/batches.h"
#include "tests/support/programs.h"
#include "tests/support/rewrite_test.h"

namespace lode::test {
namespace {

constexpr int64_t kVastSize = int64_t{1} << 40;

TEST(DamagedSequences, ALoDThatTheRunDropsIsAnError) {
  const TensorMap feeds = {{"x", RandomSequences({1}, {3})}, {"y", Iota({5, 3})}};
  for (const bool pools : {false, true}) {
    ProgramBuilder b;
    // One row with a LoD is broadcast to five, which that LoD does not fit.
    const Var sum = ops::ElementwiseAdd(b.Input("x", {-1, 3}, DType::kFloat32, /*lod_level=*/1),
                                        b.Input("y", {-1, 3}));
    const Var out = pools ? ops::SequencePool(sum) : ops::Gru(sum, b.Parameter({1, 3}));
    EXPECT_ERROR(Runnable(b, {out}).Try(feeds), "has no LoD");
  }
}

TEST(DamagedSequences, TooManySequencesAreRefused) {
  OpTest("sequence_expand")
      .Input("X", Column({{0, 0}}, {}))
      .Input("Y", Ragged({{0, kVastSize}}, {kVastSize, 0}, {}))
      .ExpectError("1099511627776 repeats of sequences, but may be at most");
  OpTest("im2sequence")
      .Input("X", Dense({kVastSize, 0, 1, 1}, {}))
      .Ints("kernels", {1, 1})
      .ExpectError("1099511627776 images, but may be at most");
}

TEST(DamagedSequences, EmptyResultsTakeNoTime) {
  RewriteTest test;
  const Var images = test.Feed(Dense({1, 0, 1 << 20, 1 << 20}, {}));
  const Var ids = test.Feed(Ragged<int64_t>({{0, 0}}, {0, kVastSize}, {}));
  const Var rows = ops::LookupTable(test.Weight(Dense({2, 0}, {})), ids);
  const Var steps = test.Feed(Ragged({{0, kVastSize}}, {kVastSize, 0}, {}));
  test.ExpectSameResults({ops::Im2Sequence(images, {1, 1}), ops::SequencePool(rows),
                          ops::Gru(steps, test.Weight(Dense({0, 0}, {})))});
}

TEST(DamagedSequences, SumsOfIntegersWrap) {
  OpTest("sequence_scatter")
      .Input("X", Dense<int64_t>({1, 1}, {INT64_MAX}))
      .Input("Ids", Ids({{0, 1}}, {0}))
      .Input("Updates", Ids({{0, 1}}, {1}))
      .Expect(Dense<int64_t>({1, 1}, {INT64_MIN}));
}

TEST(DamagedSequences, ALayerOnConstantsMayWriteTheScope) {
  ProgramBuilder b;
  const Var steps =
      ops::LodReset(ops::FillConstant(b, {2, 4}, {.value = 1}), {.target_lod = {0, 2}});
  const Var weights = ops::FillConstant(b, {1, 4}, {.value = 0.5});
  const ProgramBuilder::Outputs states =
      b.AppendOp("lstm", {{"Input", {steps}}, {"Weight", {weights}}, {"Bias", {weights}}},
                 {{"use_peepholes", false}});
  Program program = Must(b.Build({states[0][0], states[1][0]}));
  program.blocks[0].vars[states[0][0].name()].persistable = true;
  EXPECT_TRUE(AllNear(Runnable(program, b.startup()).Run(),
                      Runnable(program, b.startup(), {.optimize = false}).Run()));
}

}  // namespace
}  // namespace lode::test
