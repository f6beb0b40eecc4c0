#include "ops/optimizer/optimizer.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>

#include "lode/lode.h"
#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

using optimizer::Adagrad;
using optimizer::Adam;
using optimizer::AdamW;
using optimizer::ClipByGlobalNorm;
using optimizer::Momentum;
using optimizer::Sgd;

// Three ragged features share a host table, whose row 1 is padding.
struct ClickModel {
  struct Settings {
    int64_t rows = 40;
    bool sparse = true;
    std::string dense_device = "";
    std::string table_device = "cpu";
  };

  ClickModel(const optimizer::Options& options, const Settings& settings) {
    std::vector<Var> pooled;
    for (int slot = 0; slot < 3; ++slot) {
      const DeviceGuard guard(builder, settings.table_device);
      const Var ids = builder.Input(Cat("slot", slot), {-1, 1}, DType::kInt64, /*lod_level=*/1);
      const Var vectors =
          nn::Embedding(ids, settings.rows, 4,
                        {.padding_idx = 1, .weight = {"table"}, .is_sparse = settings.sparse});
      pooled.push_back(ops::SequencePool(vectors, {.pooltype = "SUM"}));
    }
    const DeviceGuard guard(builder, settings.dense_device);
    const Var hidden = ops::Relu(nn::Linear(ops::Concat(pooled, {.axis = 1}), 8));
    loss = ops::Mean(
        ops::SigmoidCrossEntropyWithLogits(nn::Linear(hidden, 1), builder.Input("click", {-1, 1})));
    optimizer::Minimize(loss, options);
  }

  static TensorMap Batch(int seed) {
    return {{"slot0", RandomIdSequences({2, 0, 3, 1}, 40, 3 * seed)},
            {"slot1", RandomIdSequences({1, 1, 4, 2}, 5, 3 * seed + 1)},
            {"slot2", RandomIdSequences({0, 0, seed % 2, 0}, 40, 3 * seed + 2)},
            {"click", Dense({4, 1}, {1, 0, 1, 0})}};
  }

  // Each step's loss, and then the table.
  std::vector<Tensor> Train(const CompileOptions& options = {}) const {
    Runnable model(builder, {loss}, options);
    std::vector<Tensor> results(6);
    for (int step = 0; step < 6; ++step) results[step] = model.Run(Batch(step % 3))[0];
    results.push_back(model.scope.tensors().at("table"));
    return results;
  }

  PlanReport Report(const CompileOptions& options = {}) const {
    return Must(Must(Plan::Compile(Must(builder.Build({loss})), options)).Report(Batch(0)));
  }

  int Launches(const std::string& kernel) const {
    const PlanReport report = Report();
    return static_cast<int>(std::ranges::count(report.steps, kernel, &StepReport::kernel));
  }

  ProgramBuilder builder;
  Var loss;
};

bool HasGpu() { return std::getenv("LODE_CUDA_PLUGIN") != nullptr; }

TEST(Minimize, RowsGiveWhatTheWholeGradientGives) {
  for (const optimizer::Rule rule : {optimizer::Rule(Sgd()), {Adagrad()}, {Momentum()}, {Adam()}}) {
    for (const optimizer::Clip clip :
         {optimizer::Clip(), {ClipByGlobalNorm{0.05}}, {optimizer::ClipByValue{-0.01, 0.02}}}) {
      const optimizer::Options options = {.rule = rule, .learning_rate = 0.05, .clip = clip};
      const std::vector<Tensor> expected =
          ClickModel(options, {.sparse = false}).Train({.optimize = false});
      EXPECT_LT(expected[3].values<float>()[0], expected[0].values<float>()[0]);
      EXPECT_TRUE(AllNear(ClickModel(options, {}).Train(), expected, {1e-4}));
      EXPECT_TRUE(AllNear(ClickModel(options, {.sparse = false}).Train(), expected, {1e-4}));
    }
  }
}

TEST(Minimize, MergesRowsOnlyWhereUnusedRowsStayAsTheyAre) {
  const Adam lazy = {.lazy_mode = true};
  for (const optimizer::Rule rule : {optimizer::Rule(Sgd()), {Adagrad()}, {lazy}, {AdamW{lazy}}}) {
    const ClickModel model({.rule = rule}, {});
    EXPECT_EQ(model.Launches("merge_rows"), 1);
    EXPECT_EQ(model.Launches("scatter_rows") + model.Launches("lookup_table_v2_backward"), 0);
  }
  const auto expect_one_scatter = [](const ClickModel& model) {
    EXPECT_EQ(model.Launches("scatter_rows"), 1);
    EXPECT_EQ(model.Launches("merge_rows") + model.Launches("lookup_table_v2_backward"), 0);
  };
  expect_one_scatter({{.rule = Momentum()}, {}});
  expect_one_scatter({{.rule = Adam()}, {}});
  expect_one_scatter({{.decay = {.l2 = 0.1}}, {}});
  expect_one_scatter({{}, {.sparse = false}});
}

TEST(Minimize, ATableThatIsAlsoMultipliedHasAWholeGradient) {
  ProgramBuilder b;
  const Var table = b.Parameter({3, 1}, DType::kFloat32, {"table", Initializer::Constant(0)});
  const Var ids = b.Input("ids", {-1}, DType::kInt64);
  const auto looked_up = [&] {
    return ops::Mean(ops::LookupTable(table, ids, {.is_sparse = true}));
  };
  const Var loss = ops::Sum({looked_up(), 3 * ops::Mean(table), looked_up()});
  optimizer::Minimize(loss, {.learning_rate = 1.0});
  Runnable model(b, {});
  model.Run({{"ids", Vector<int64_t>({2})}});
  EXPECT_TRUE(Near(model.scope.tensors().at("table"), Dense({3, 1}, {-1, -1, -3})));
}

TEST(Minimize, ASparseLookupInADerivedTableGivesAWholeGradient) {
  const auto step = [](const std::function<Var(const Var&)>& derive) {
    ProgramBuilder b;
    const Var table = b.Parameter({2, 2}, DType::kFloat32, {"table", Initializer::Constant(0)});
    const Var ids = b.Input("ids", {-1}, DType::kInt64);
    optimizer::Minimize(ops::ReduceSum(ops::LookupTable(derive(table), ids, {.is_sparse = true})),
                        {.learning_rate = 1.0});
    Runnable model(b, {});
    model.Run({{"ids", Vector<int64_t>({1})}});
    return model.scope.tensors().at("table");
  };
  EXPECT_TRUE(Near(step([](const Var& table) {
                     return ops::Reshape(table, {4, 1});
                   }),
                   Dense({2, 2}, {0, -1, 0, 0})));
  const auto doubled_often = [](Var table) {
    for (int i = 0; i < 40; ++i) table = table + table;
    return table;
  };
  EXPECT_TRUE(Near(step(doubled_often), Dense({2, 2}, {0, 0, -0x1p40, -0x1p40})));
}

TEST(Minimize, NeitherCopiesNorWorkingMemoryGrowWithASparseTable) {
  const auto report = [](int64_t rows) {
    const optimizer::Options options = {.rule = Adam{.lazy_mode = true},
                                        .clip = ClipByGlobalNorm{1}};
    return ClickModel(options, {.rows = rows, .dense_device = "gpu"})
        .Report({.strict = true, .assume_gpus = 1});
  };
  const auto copies = [](const PlanReport& plan) {
    std::vector<size_t> bytes;
    for (const auto* steps : {&plan.prepare, &plan.steps}) {
      for (const StepReport& step : *steps) {
        if (step.kind == StepReport::Kind::kCopy) bytes.push_back(step.bytes);
      }
    }
    return bytes;
  };
  const PlanReport small = report(40);
  const PlanReport large = report(1'000'000'000);
  EXPECT_THAT(copies(large), testing::Not(testing::IsEmpty()));
  EXPECT_THAT(copies(large), testing::Each(testing::Lt(1024)));
  EXPECT_EQ(copies(large), copies(small));
  EXPECT_EQ(large.peak_bytes, small.peak_bytes);
}

TEST(Minimize, AStepUpdatesASparseTableWhereItLies) {
  const ClickModel click({.rule = Adam{.lazy_mode = true}}, {});
  Runnable model(click.builder, {click.loss});
  model.Run(ClickModel::Batch(0));
  for (const char* name : {"table", "table_moment1_0", "table_moment2_0"}) {
    const void* const before = model.scope.tensors().at(name).data();
    model.Run(ClickModel::Batch(1));
    EXPECT_EQ(model.scope.tensors().at(name).data(), before) << name;
  }
}

TEST(Minimize, TheGpuTrainsToTheSameLossesWithNoFallback) {
  if (!HasGpu()) GTEST_SKIP() << "no GPU";
  for (const optimizer::Rule rule : {optimizer::Rule(Adam{.lazy_mode = true}), {Momentum()}}) {
    const optimizer::Options options = {
        .rule = rule, .learning_rate = 0.05, .clip = ClipByGlobalNorm{0.3}};
    const std::vector<Tensor> expected = ClickModel(options, {}).Train({.optimize = false});
    for (const char* table_device : {"cpu", "gpu"}) {
      const ClickModel model(options, {.dense_device = "gpu", .table_device = table_device});
      EXPECT_TRUE(AllNear(model.Train({.strict = true}), expected, {1e-4}));
      for (const StepReport& step : model.Report({.strict = true}).steps) {
        EXPECT_THAT(step.reason, testing::Not(testing::HasSubstr("no CUDA kernel")));
      }
    }
  }
}

TEST(Minimize, ABadIdChangesNothing) {
  for (const std::string device : {"cpu", "gpu"}) {
    if (device == "gpu" && !HasGpu()) continue;
    const ClickModel click({.rule = Adam()}, {.dense_device = device, .table_device = device});
    Runnable model(click.builder, {click.loss});
    Runnable untroubled(click.builder, {click.loss});
    TensorMap bad = ClickModel::Batch(0);
    bad["slot2"] = Ragged<int64_t>({{0, 0, 0, 0, 1}}, {1, 1}, {40});
    for (int step = 0; step < 3; ++step) {
      EXPECT_ERROR(model.Try(bad), "id 40");
      const TensorMap good = ClickModel::Batch(step);
      EXPECT_TRUE(AllNear(model.Run(good), untroubled.Run(good), {0, 0}));
    }
  }
}

TEST(Minimize, ASavedProgramCarriesItsSchedule) {
  ProgramBuilder b;
  const Var w = b.Parameter({1}, DType::kFloat32, {"w", Initializer::Constant(0)});
  optimizer::Minimize(w, {.learning_rate = lr::Exponential(lr::CountSteps(b), 8, 0.5)});
  Runnable first(b, {w});
  first.Run();
  const TempFolder folder;
  ASSERT_OK(SaveModel(folder / "train", Must(b.Build({w})), first.scope.tensors()));
  const Model loaded = Must(LoadModel(folder / "train"));
  Scope scope(loaded.weights);
  EXPECT_TRUE(Near(Must(RunOnce(loaded.program, scope))[0], Vector({-12})));
  EXPECT_TRUE(Near(Must(RunOnce(loaded.program, scope))[0], Vector({-14})));
}

TEST(Minimize, OverridesAreByName) {
  ProgramBuilder b;
  const auto one = [&](const char* name) {
    return b.Parameter({}, DType::kFloat64, {name, Initializer::Constant(1)});
  };
  const std::vector<Var> all = {one("plain"), one("slow"), one("other")};
  optimizer::Minimize(2 * ops::Sum(all),
                      {.learning_rate = 0.25,
                       .decay = {.l1 = 0.5, .l2 = 0.5},
                       .overrides = {{"slow", {.decay = optimizer::Decay(), .rate_factor = 0.5}},
                                     {"other", {.rule = Adam()}}}});
  EXPECT_TRUE(AllNear(Runnable(b, all).Run(), {Dense<double>({}, {0.25}), Dense<double>({}, {0.75}),
                                               Dense<double>({}, {0.75})}));
}

TEST(Minimize, ExplainsMistakes) {
  const auto status = [](const optimizer::Options& options) {
    return ClickModel(options, {}).builder.status();
  };
  EXPECT_ERROR(status({.learning_rate = -1.0}), "must not be negative");
  EXPECT_ERROR(status({.learning_rate = Var()}), "the learning rate: an empty Var");
  EXPECT_ERROR(status({.rule = Adam{.beta2 = 1}}), "beta2 is 1");
  EXPECT_ERROR(status({.clip = ClipByGlobalNorm{0}}), "must be positive");
  EXPECT_ERROR(status({.clip = optimizer::ClipByValue{1, -1}}), "min");
  EXPECT_ERROR(status({.overrides = {{"tabel", {}}}}), "an override for 'tabel'");
  ProgramBuilder b;
  optimizer::Minimize(b.Input("x", {1}), {});
  EXPECT_ERROR(b.status(), "no trainable parameter");
}

TEST(Minimize, PaddlesOwnTrainingProgramsAreRefusedByName) {
  Program program;
  program.blocks[0].ops = {{"mean_grad"}, {"sgd"}};
  EXPECT_ERROR(Plan::Compile(program), "lacks: mean_grad. It is a training program of Paddle's");
}

}  // namespace
}  // namespace lode::test
