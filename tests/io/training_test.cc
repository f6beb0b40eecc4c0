// Random state, test programs and resuming, on programs that train.
#include <gmock/gmock.h>

#include <cstring>

#include "lode/lode.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace lode::test {
namespace {

std::vector<std::string> OpTypes(const Program& program) {
  std::vector<std::string> types;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) types.push_back(op.type);
  }
  return types;
}

std::string ProgramText(const Program& program) {
  const TempFolder folder;
  EXPECT_OK(SaveProgram(folder / "p", program, ProgramFormat::kText));
  return ReadWholeFile(folder / "p.pbtxt");
}

bool Identical(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

Var Counter(ProgramBuilder& builder, double value) {
  return ops::FillConstant(builder, {1}, {.dtype = DType::kInt64, .value = value});
}

std::vector<CompileOptions> EveryPath() {
  std::vector<CompileOptions> paths = {{}, {.optimize = false}};
  if (Empty({1}, DType::kInt8, {CUDAPlace(0)}).ok()) {
    paths.push_back({.place = CUDAPlace(0), .strict = true});
  }
  return paths;
}

// Two calls' draws: from two ops, and then from each of two iterations of a loop.
std::vector<Tensor> Draws(int seed, const CompileOptions& options) {
  ProgramBuilder builder(seed);
  const Var ones = ops::FillConstant(builder, {64}, {.value = 1});
  TensorArray iterations(builder, {64});
  While([](const Vars& v) { return v[0] < 2; },
        [&](const Vars& v) -> Vars {
          iterations.Append(ops::Dropout(ones));
          return {v[0] + 1};
        },
        {Counter(builder, 0)});
  const Var weight = builder.Parameter({64});
  const Var uniform = ops::UniformRandom(builder, {64});
  EXPECT_EQ(uniform.shape(), Shape{64});
  const Program program = Must(builder.Build(
      {uniform, ops::GaussianRandom(builder, {64}), ops::Dropout(ones), ops::Dropout(ones),
       iterations.Read(Counter(builder, 0)), iterations.Read(Counter(builder, 1))}));
  Scope scope;
  EXPECT_ERROR(RunOnce(program, scope), "startup");
  EXPECT_OK(RunOnce(builder.startup(), scope));
  const Plan plan = Must(Plan::Compile(program, options));
  std::vector<Tensor> draws = {scope.Find(weight.name())->tensor};
  for (int call = 0; call < 2; ++call) {
    for (const Tensor& draw : Must(plan.Run(scope))) draws.push_back(draw);
  }
  return draws;
}

TEST(RandomState, EachOpIterationAndCallDrawsAnewAsTheSeedSays) {
  const std::vector<Tensor> draws = Draws(0, {});
  for (size_t i = 0; i < draws.size(); ++i) {
    for (size_t k = 0; k < i; ++k) EXPECT_FALSE(Near(draws[i], draws[k])) << i << " and " << k;
  }
  for (const CompileOptions& options : EveryPath()) {
    const std::vector<Tensor> again = Draws(0, options);
    const std::vector<Tensor> other = Draws(1, options);
    for (size_t i = 0; i < draws.size(); ++i) {
      EXPECT_TRUE(Near(again[i], draws[i])) << i;
      EXPECT_FALSE(Near(other[i], draws[i])) << i;
    }
  }
}

TEST(RandomState, AGradientSeesTheMasksOfItsForwardPass) {
  ProgramBuilder builder;
  const Var x = builder.Input("x", {256});
  builder.StopGradient(x, false);
  const auto drop = [](const Var& v) {
    return ops::Dropout(v, {.dropout_prob = 0.2F, .dropout_implementation = "upscale_in_train"});
  };
  const Var y = drop(While([](const Vars& v) { return v[0] < 3; },
                           [&](const Vars& v) -> Vars {
                             return {v[0] + 1, drop(v[1])};
                           },
                           {Counter(builder, 0), drop(x)})[1]);
  const Program program = Must(builder.Build({y, Gradients({y}, {x})[0]}));
  const TensorMap ones = {{"x", Random({256}, 0, 1, 1)}};
  for (const CompileOptions& options : EveryPath()) {
    Scope scope;
    ASSERT_OK(RunOnce(builder.startup(), scope));
    const std::vector<Tensor> out = Must(RunOnce(program, scope, ones, options));
    EXPECT_TRUE(Near(out[1], out[0]));
    EXPECT_NEAR(std::ranges::count(out[0].values<float>(), 0), 256 * 0.67, 30);
  }
}

TEST(RandomState, SavedModelsAndOpsWithSeedsHaveNone) {
  ProgramBuilder builder;
  const Var fixed = ops::Dropout(ops::UniformRandom(builder, {32}, {.seed = 3}), {.is_test = true});
  ops::Dropout(fixed, {.fix_seed = true});
  EXPECT_TRUE(builder.program().Weights().empty());

  const TempFolder folder;
  ASSERT_OK(SaveModel(folder / "m", Must(builder.Build({ops::UniformRandom(builder, {32})})), {}));
  EXPECT_THAT(ReadWholeFile(folder / "m.pdmodel"), Not(testing::ContainsRegex("Seed|next_seed")));
  const Program loaded = Must(LoadModel(folder / "m")).program;
  Scope scope;
  EXPECT_FALSE(Near(Must(RunOnce(loaded, scope))[0], Must(RunOnce(loaded, scope))[0]));
}

// A sparse table, dropout, a loop, clipping, Adam and a schedule.
struct Classifier {
  explicit Classifier(int seed) : builder(seed) {
    const Var ids = builder.Input("ids", {-1, 1}, DType::kInt64, /*lod_level=*/1);
    const Var target = builder.Input("target", {-1, 4});
    const Var table = builder.Parameter({20, 4}, DType::kFloat32, {"table"});
    const Var pooled = ops::SequencePool(ops::LookupTable(table, ids, {.is_sparse = true}));
    const Var gain = builder.Parameter({4}, DType::kFloat32, {"gain"});
    scores = While([](const Vars& v) { return v[0] < 2; },
                   [&](const Vars& v) -> Vars {
                     return {v[0] + 1, ops::Dropout(ops::Tanh(v[1] * gain + v[1]))};
                   },
                   {Counter(builder, 0), pooled})[1];
    loss = ops::Mean(ops::Square(scores - target));
    untrained = Must(builder.Build({loss}));
    optimizer::Minimize(loss, {.rule = optimizer::Adam{.lazy_mode = true},
                               .learning_rate = lr::Cosine(lr::CountSteps(builder), 0.1, 10),
                               .decay = {.l2 = 0.01F},
                               .clip = optimizer::ClipByGlobalNorm{1}});
    program = Must(builder.Build({loss}));
  }

  static TensorMap Batch(int step) {
    return {{"ids", RandomIdSequences({2, 0, 3}, 20, step)}, {"target", Random({3, 4}, step)}};
  }

  ProgramBuilder builder;
  Var scores;
  Var loss;
  Program untrained;
  Program program;
};

void TrainSteps(const Program& program, const CompileOptions& options, Scope& scope, int first,
                int end) {
  const Plan plan = Must(Plan::Compile(program, options));
  for (int step = first; step < end; ++step) ASSERT_OK(plan.Run(scope, Classifier::Batch(step)));
}

TEST(Training, NeedsTheStartupProgram) {
  Scope scope;
  const auto run = RunOnce(Classifier(1).program, scope, Classifier::Batch(0));
  for (const char* text : {"'gain'", "startup program"}) EXPECT_ERROR(run, text);
}

TEST(Training, ResumesBitForBit) {
  for (const CompileOptions& options : EveryPath()) {
    const Classifier model(1);
    const TempFolder folder;
    Scope unbroken;
    ASSERT_OK(RunOnce(model.builder.startup(), unbroken));
    TrainSteps(model.program, options, unbroken, 0, 5);
    ASSERT_OK(SaveCheckpoint(folder / "run", model.program, unbroken));
    TrainSteps(model.program, options, unbroken, 5, 10);

    // Built again with another seed, or read from the checkpoint.
    for (const Program& program : {Classifier(2).program, Must(LoadProgram(folder / "run"))}) {
      Scope resumed;
      ASSERT_OK(LoadCheckpoint(folder / "run", program, resumed));
      TrainSteps(program, options, resumed, 5, 10);
      for (const auto& [name, tensor] : unbroken.tensors()) {
        EXPECT_TRUE(Identical(resumed.Find(name)->tensor, tensor)) << name;
      }
    }
  }
}

TEST(ForTest, IsTheSameBeforeAndAfterMinimizeAndWritesNothing) {
  const Classifier model(1);
  const Program test = ForTest(model.program);
  EXPECT_EQ(ProgramText(test), ProgramText(ForTest(model.untrained)));
  EXPECT_EQ(test.Weights().size(), 2u);
  Scope scope;
  ASSERT_OK(RunOnce(model.builder.startup(), scope));
  const uint64_t version = scope.version();
  EXPECT_TRUE(Identical(Must(RunOnce(test, scope, Classifier::Batch(0)))[0],
                        Must(RunOnce(test, scope, Classifier::Batch(0)))[0]));
  EXPECT_EQ(scope.version(), version);
}

TEST(ForTest, KeepsWhatWasBuiltAfterMinimize) {
  Classifier model(1);
  const Var late = ops::Sin(model.scores * model.builder.Find("gain"));
  const Var calls = model.builder.State("calls", {}, DType::kFloat32, Initializer::Constant(0));
  Overwrite(calls, calls + 1);
  const Program program = Must(model.builder.Build({}));
  std::vector<std::string> expected = OpTypes(ForTest(model.untrained));
  expected.insert(expected.end(),
                  {"elementwise_mul", "sin", "fill_constant", "elementwise_add", "assign"});
  EXPECT_THAT(OpTypes(ForTest(program)), testing::UnorderedElementsAreArray(expected));
  EXPECT_EQ(Must(ForInference(program, {"ids"}, {late.name()})).Weights().size(), 2u);
}

TEST(ForTest, ReadsASchedulesCounterWithoutAdvancingIt) {
  ProgramBuilder builder;
  const Var step = lr::CountSteps(builder);
  optimizer::Minimize(ops::Mean(builder.Parameter({1})), {.learning_rate = 1 / (step + 1)});
  const Program training = Must(builder.Build({step}));
  Scope scope;
  for (const Program* program : {&builder.startup(), &training})
    ASSERT_OK(RunOnce(*program, scope));
  const uint64_t version = scope.version();
  EXPECT_TRUE(Near(Must(RunOnce(ForTest(training), scope))[0], Vector<double>({1})));
  EXPECT_EQ(scope.version(), version);
}

TEST(ForInference, LeavesNoTraceOfTraining) {
  const Classifier model(1);
  const auto exported = [&](const Program& program) {
    return ProgramText(Must(ForInference(program, {"ids"}, {model.scores.name()})));
  };
  EXPECT_EQ(exported(model.program), exported(model.untrained));
  EXPECT_THAT(exported(model.program), Not(testing::ContainsRegex("Seed|RANDOM|GRAD|target")));
}

TEST(ForInference, CanGiveAGradient) {
  ProgramBuilder builder;
  const Var x = builder.Input("x", {2});
  builder.StopGradient(x, false);
  const Var slope = Gradients({ops::Square(x)}, {x})[0];
  Scope scope;
  const Program program = Must(ForInference(builder.program(), {"x"}, {slope.name()}));
  EXPECT_TRUE(Near(Must(RunOnce(program, scope, {{"x", Vector({1, 3})}}))[0], Vector({2, 6})));
}

TEST(DamagedProgram, ForTestPassesOverABlockThatNeverRuns) {
  for (const int named : {1, 1 << 30}) {
    Program program;
    const OpDesc loop = {"while", {}, {}, {{"op_role", 1}, {"sub_block", named}}};
    program.blocks.push_back({.parent = 0, .ops = {loop}});
    EXPECT_TRUE(ForTest(program).blocks[0].ops.empty());
  }
}

}  // namespace
}  // namespace lode::test
