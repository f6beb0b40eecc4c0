#include "tests/ops/sequence/batches.h"

#include "executor/plan.h"
#include "ops/ops.h"
#include "tests/support/rewrite_test.h"

namespace lode::test {
namespace {

using Kernels = std::vector<std::string>;

Var GruOver(RewriteTest& test, const Lengths& lengths, int64_t size,
            const ops::GruOptions& options) {
  return ops::Gru(test.Feed(RandomSequences(lengths, {3 * size}, options.is_reverse)),
                  test.Weight(Random({size, 3 * size}, 2)), options);
}

ops::LstmResult LstmOver(RewriteTest& test, const Lengths& lengths, int64_t size) {
  return ops::Lstm(test.Feed(RandomSequences(lengths, {4 * size})),
                   test.Weight(Random({size, 4 * size}, 1)), test.Weight(Random({1, 7 * size}, 2)));
}

Var Beside(const std::vector<Var>& parts) { return ops::Concat(parts, {.axis = 1}); }

TEST(PackRecurrentWeights, PacksOnceAndKeepsEveryOutput) {
  RewriteTest test;
  test.ExpectKernels({GruOver(test, {3, 1}, 5, {})}, {"recurrent_layers"});
  const auto [hidden, cell] = LstmOver(test, {3, 1}, 5);
  test.ExpectKernels({hidden, ops::Relu(cell)}, {"recurrent_layers", "relu"});
  test.ExpectKernels({cell}, {"recurrent_layers"});

  const Var state = test.Feed(Random({2, 3}));
  const auto step = ops::GruUnit(test.Feed(Random({2, 9})), state, test.Weight(Random({3, 9})));
  test.ExpectKernels({step.hidden}, {"recurrent_layers"});
  test.ExpectKernels({step.hidden, step.gate}, {"gru_unit"});

  const Var bias = test.Weight(Random({9}));
  const auto rnn =
      ops::Rnn(test.Feed(Random({4, 2, 5})), {test.Feed(Random({1, 2, 3}))},
               {test.Weight(Random({9, 5})), test.Weight(Random({9, 3})), bias, bias}, "GRU", 3, 1);
  test.ExpectKernels({rnn.out, rnn.state[0]}, {"packed_rnn"});
}

TEST(PackRecurrentWeights, PacksFedWeightsInEachCall) {
  RewriteTest test;
  test.ExpectKernels({ops::Gru(test.Feed(RandomSequences({2}, {6})), test.Feed(Random({2, 6})))},
                     {"pack_state_weights", "recurrent_layers"});
}

TEST(JoinRecurrentDirections, WritesStraightIntoTheConcat) {
  RewriteTest test;
  const Lengths lengths = {3, 0, 1, 2, 2};
  const Var forward = GruOver(test, lengths, 5, {});
  const Var backward = GruOver(test, lengths, 5, {.is_reverse = true});
  test.ExpectKernels({Beside({forward, backward})}, {"recurrent_layers"});
  test.ExpectKernels({Beside({forward, GruOver(test, lengths, 3, {})})}, {"recurrent_layers"});
  test.ExpectKernels({Beside({forward, backward, GruOver(test, lengths, 2, {})})},
                     {"recurrent_layers", "recurrent_layers", "concat"});
  const Var biased = GruOver(test, lengths, 4, {.bias = test.Weight(Random({1, 12}))});
  test.ExpectKernels({Beside({biased, LstmOver(test, lengths, 4).hidden})}, {"recurrent_layers"});
}

TEST(JoinRecurrentDirections, KeepsEachOnesOffsetsInALoadedProgram) {
  ProgramBuilder builder;
  const auto gru = [&](const char* name) {
    return ops::Gru(builder.Input(name, {-1, 9}, DType::kFloat32, 1), builder.Parameter({3, 9}));
  };
  Program program = Must(builder.Build({Beside({gru("a"), gru("b")})}));
  const TensorMap feeds = {{"a", RandomSequences({3, 0, 5}, {9})},
                           {"b", RandomSequences({8}, {9})}};
  Scope scope;
  ASSERT_OK(RunOnce(builder.startup(), scope));
  EXPECT_ERROR(RunOnce(program, scope, feeds), "cannot be combined");
  for (auto& [name, var] : program.blocks[0].vars) var.exact = false;
  EXPECT_TRUE(Near(Must(RunOnce(program, scope, feeds))[0],
                   Must(RunOnce(program, scope, feeds, {.optimize = false}))[0]));
}

TEST(JoinRecurrentDirections, LeavesWhatOthersRead) {
  RewriteTest test;
  const Kernels apart = {"recurrent_layers", "recurrent_layers", "concat"};
  const auto first = LstmOver(test, {2, 1}, 3);
  const auto second = LstmOver(test, {2, 1}, 3);
  test.ExpectKernels({Beside({first.hidden, second.hidden}), first.hidden}, apart);
  test.ExpectKernels({Beside({first.hidden, second.hidden}), second.cell}, apart);
  test.ExpectKernels({Beside({first.cell, second.cell})}, apart);
  test.ExpectKernels({ops::Concat({first.hidden, second.hidden})}, apart);
  test.ExpectKernels({Beside({first.hidden, GruOver(test, {2, 1}, 3, {})})}, apart);
}

Tensor FlatIds(const Lengths& lengths, int64_t limit, int seed = 0) {
  const Tensor ids = RandomIdSequences(lengths, limit, seed);
  return Must(Tensor::FromValues({ids.numel()}, ids.values<int64_t>(), ids.lod()));
}

class ProjectDistinctIds : public testing::Test {
 protected:
  Var Embedded(const Tensor& ids, int64_t padding_idx = 2) {
    return ops::LookupTable(test_.Weight(Random({9, 6})), test_.Feed(ids),
                            {.padding_idx = padding_idx});
  }
  Var Projected(Var rows, int64_t columns, int seed = 1) {
    return ops::Matmul(rows, test_.Weight(Random({6, columns}, seed)));
  }
  Var Gru(Var input, bool reverse = false) {
    return ops::Gru(input, test_.Weight(Random({4, 12}, 3)), {.is_reverse = reverse});
  }

  RewriteTest test_;
};

TEST_F(ProjectDistinctIds, ServesBothDirections) {
  for (const Lengths& lengths : {Lengths{20, 0, 7}, {1}, {0, 0}}) {
    const Var rows = Embedded(FlatIds(lengths, 9));
    test_.ExpectKernels(
        {Beside({Gru(Projected(rows, 12)), Gru(Projected(rows, 12, 2), true)})},
        {"distinct_ids", "lookup_table_v2", "linear", "linear", "recurrent_layers"});
  }
}

TEST_F(ProjectDistinctIds, KeepsOuterLevelsAndCells) {
  const Var rows = Embedded(Ragged<int64_t>({{0, 2}, {0, 3, 5}}, {5}, {8, 2, 8, 0, 2}));
  const auto [hidden, cell] =
      ops::Lstm(Projected(rows, 8), test_.Weight(Random({2, 8})), test_.Weight(Random({1, 14})));
  test_.ExpectKernels({hidden, cell},
                      {"distinct_ids", "lookup_table_v2", "linear", "recurrent_layers"});
}

TEST_F(ProjectDistinctIds, ProjectsASmallTableBeforehand) {
  for (const Lengths& lengths : {Lengths{20, 0, 7}, {1}, {0, 0}}) {
    const Var rows = Embedded(FlatIds(lengths, 9), /*padding_idx=*/-1);
    const Var biased = ops::ElementwiseAdd(Projected(rows, 12), test_.Weight(Random({12})));
    test_.ExpectKernels({Beside({Gru(biased), Gru(Projected(rows, 12, 2), true)})},
                        {"checked_ids", "recurrent_layers"});
  }
}

TEST_F(ProjectDistinctIds, KeepsALargeProjectionOutOfMemory) {
  const Var rows =
      ops::LookupTable(test_.Weight(Random({100'000, 1})), test_.Feed(FlatIds({5}, 9)));
  const Var projected = ops::Matmul(rows, test_.Weight(Random({1, 96})));
  test_.ExpectKernels({ops::Gru(projected, test_.Weight(Random({32, 96})))},
                      {"distinct_ids", "lookup_table_v2", "linear", "recurrent_layers"});
}

TEST_F(ProjectDistinctIds, LeavesRowsThatOthersRead) {
  const Kernels whole = {"lookup_table_v2", "linear", "recurrent_layers"};
  const Var rows = Embedded(FlatIds({5, 2}, 9));
  const Var projected = Projected(rows, 12);
  test_.ExpectKernels({Gru(projected), rows}, whole);
  test_.ExpectKernels({Gru(projected), projected}, whole);
  const Var residual = test_.Feed(RandomSequences({5, 2}, {12}));
  test_.ExpectKernels({Gru(ops::ElementwiseAdd(projected, residual))}, whole);
  test_.ExpectKernels({Beside({Gru(projected), Gru(residual)})}, whole);
}

TEST_F(ProjectDistinctIds, NamesTheRowOfABadId) {
  const Tensor ids = Ragged<int64_t>({{0, 4}}, {4}, {1, 1, 1, 9});
  for (const int64_t padding_idx : {2, -1}) {
    const Var states = Gru(Projected(Embedded(ids, padding_idx), 12));
    const Program program = Must(test_.builder().Build({states}));
    Scope scope;
    ASSERT_OK(RunOnce(test_.builder().startup(), scope));
    const std::string feed = program.feeds.back();
    EXPECT_ERROR(RunOnce(program, scope, {{feed, ids}}), Cat("'", feed, "': id 9 at row 3"));
  }
}

TEST(FusePooling, TakesInTheLookup) {
  RewriteTest test;
  const Var table = test.Weight(Random({4, 19}));
  const Var pairs = test.Feed(WithLoD(RandomIds({6, 2}, 4), {{0, 2, 3}, {0, 4, 4, 6}}));
  const Var rows = ops::LookupTable(table, pairs, {.padding_idx = 1});
  for (const char* type : {"SUM", "AVERAGE", "SQRT", "MAX"}) {
    test.ExpectKernels({ops::SequencePool(rows, {.pooltype = type, .pad_value = 3})},
                       {"pool_features"});
  }
  test.ExpectKernels({ops::SequencePool(rows), rows}, {"lookup_table_v2", "pool_features"});
}

TEST(FusePooling, JoinsManyFeatures) {
  RewriteTest test;
  const Var tables[] = {test.Weight(Random({9, 3})), test.Weight(Random({9, 18}, 1))};
  std::vector<Var> slots;
  for (int i = 0; i < 70; ++i) {
    const Var ids = test.Feed(FlatIds({i % 3, 2, 0}, 9, i));
    slots.push_back(ops::SequencePool(ops::LookupTable(tables[i % 2], ids)));
  }
  test.ExpectKernels({Beside(slots)}, {"pool_features"});
}

TEST(FusePooling, JoinsOnlyNeighboursThatPoolAlike) {
  RewriteTest test;
  const auto pool = [&](const char* type, int64_t width) {
    return ops::SequencePool(test.Feed(RandomSequences({width, 0, 2}, {width})),
                             {.pooltype = type});
  };
  const std::vector<Var> parts = {pool("SUM", 1), pool("SUM", 2), test.Feed(Random({3, 2})),
                                  pool("MAX", 3), pool("MAX", 4), pool("LAST", 5)};
  test.ExpectKernels({Beside(parts)},
                     {"pool_features", "pool_features", "pool_features", "concat"});
}

TEST(FusePooling, NamesTheFeedWithTheBadId) {
  ProgramBuilder builder;
  const Var table = builder.Input("table", {3, 2});
  TensorMap feeds = {{"table", Iota({3, 2})}};
  std::vector<Var> slots;
  for (int i = 0; i < 8; ++i) {
    const Var ids = builder.Input(Cat("slot", i), {-1}, DType::kInt64, 1);
    slots.push_back(ops::SequencePool(ops::LookupTable(table, ids)));
    feeds[ids.name()] = Ragged<int64_t>({{0, 2}}, {2}, {0, 1});
  }
  const Plan plan = Must(Plan::Compile(Must(builder.Build({Beside(slots)}))));
  Scope scope;
  feeds["slot7"] = Ragged<int64_t>({{0, 2}}, {2}, {0, 3});
  EXPECT_ERROR(plan.Run(scope, feeds), "feed 'slot7': id 3 at row 1 is outside the table's 3 rows");
  feeds["slot7"] = Ragged<int64_t>({{0, 1, 2}}, {2}, {0, 1});
  EXPECT_ERROR(plan.Run(scope, feeds), "has 2 sequences");
}

TEST(LowerSequenceConv, BecomesAFusedProduct) {
  RewriteTest test;
  const Var conv = ops::SequenceConv(test.Feed(RandomSequences({4, 0, 1}, {5})),
                                     test.Weight(Random({15, 7})), 3, {.context_start = -1});
  test.ExpectKernels({ops::Tanh(ops::ElementwiseAdd(conv, test.Weight(Random({7}))))},
                     {"sequence_windows", "linear"});
}

TEST(IgnoreLodValues, LeavesNoNeedForTheHost) {
  RewriteTest test;
  const Var y = ops::Relu(test.Feed(RandomSequences({1, 2}, {4})));
  const Var reset = ops::LodReset(test.Feed(Iota({3, 1})), {.y = y});
  test.ExpectKernels({ops::SequenceReverse(reset)}, {"relu", "sequence_reverse"});
  const PlanReport report = Must(Must(Plan::Compile(Must(test.builder().Build({reset})))).Report());
  EXPECT_EQ(std::ranges::count(report.steps, "lod_like", &StepReport::kernel), 1);
}

TEST(RaggedPrograms, DeclareTheLevelsThatTheyHave) {
  ProgramBuilder builder;
  const Var flat = builder.Input("flat", {-1, 1});
  const Var ragged = ops::LodReset(flat, {.target_lod = {0, 1, 3}});
  const Var nested = ops::LodReset(ragged, {.target_lod = {0, 1, 1, 3}, .append = true});
  const Var padded = ops::SequencePad(ragged, builder.Input("pad", {1})).out;
  const std::vector<Var> fetches = {ragged, nested, ops::SequencePool(nested), padded};
  Scope scope;
  const std::vector<Tensor> got = Must(
      RunOnce(Must(builder.Build(fetches)), scope, {{"flat", Iota({3, 1})}, {"pad", Vector({9})}}));
  for (size_t i = 0; i < got.size(); ++i) EXPECT_EQ(fetches[i].lod_level(), got[i].lod().levels());
  EXPECT_EQ(fetches[2].lod_level(), 1);
  EXPECT_TRUE(Near(got[3], Dense({2, 2, 1}, {0, 9, 1, 2})));
}

TEST(RaggedPrograms, CompareLoDsByValue) {
  ProgramBuilder builder;
  const Var a = builder.Input("a", {-1, 1}, DType::kFloat32, 1);
  const Var b = ops::LodReset(builder.Input("b", {-1, 1}), {.target_lod = {0, 2, 3}});
  Scope scope;
  const TensorMap feeds = {{"a", Column({{0, 2, 3}}, {5, 5, 5})}, {"b", Iota({3, 1})}};
  EXPECT_TRUE(Near(Must(RunOnce(Must(builder.Build({ops::ElementwiseSub(a, b)})), scope, feeds))[0],
                   Column({{0, 2, 3}}, {5, 4, 3})));
}

TEST(RaggedPrograms, RefuseFeedsThatAreNotRagged) {
  ProgramBuilder builder;
  const Var pooled = ops::SequencePool(builder.Input("words", {-1, 1}, DType::kFloat32, 1));
  Scope scope;
  EXPECT_ERROR(RunOnce(Must(builder.Build({pooled})), scope, {{"words", Iota({3, 1})}}), "'words'");
  EXPECT_ERROR(Iota({3, 1}).SetLoD(Must(LoD::FromOffsets({{0, 9}}))),
               "level 0 ends with 9 at position 1");
}

}  // namespace
}  // namespace lode::test
