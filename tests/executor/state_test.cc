#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cstring>
#include <thread>

#include "executor/compare.h"
#include "framework/device/memory_use.h"
#include "ops/layers/control_flow.h"
#include "ops/layers/layers.h"
#include "ops/optimizer/optimizer.h"
#include "tests/executor/sparse_step.h"
#include "tests/support/race_verifier.h"

namespace lode::test {
namespace {

const void* AddressOf(const Scope& scope, const char* name) {
  return scope.Find(name).value().tensor.data();
}

class State : public testing::Test {
 protected:
  State() {
    // The first step takes the variables off the startup program's constants.
    Step({0});
    table_ = AddressOf(model_.scope, "table");
  }

  void Step(const std::vector<int64_t>& ids) {
    EXPECT_TRUE(AllNear(model_.Run(StepIds(ids)), reference_.Run(StepIds(ids))));
    EXPECT_TRUE(AllNear(ValuesIn(model_.scope), ValuesIn(reference_.scope)));
  }
  bool TableMoved() const { return AddressOf(model_.scope, "table") != table_; }

  SparseStep step_;
  Runnable model_{step_.train, step_.b.startup()};
  Runnable reference_{step_.train, step_.b.startup(), {.optimize = false}};
  const void* table_;
};

TEST_F(State, IsUpdatedInPlaceAlsoWhenAnotherPlanReadsItBetweenSteps) {
  const Plan test = Must(Plan::Compile(step_.test));
  const Plan plain = Must(Plan::Compile(step_.test, {.optimize = false}));
  const void* w = AddressOf(model_.scope, "w");
  for (int i = 0; i < 4; ++i) {
    const std::vector<Tensor> read = Must(test.Run(model_.scope, StepIds({i, 7})));
    EXPECT_TRUE(AllNear(read, Must(plain.Run(reference_.scope, StepIds({i, 7})))));
    Step({i, 7});
    EXPECT_FALSE(TableMoved());
    EXPECT_EQ(AddressOf(model_.scope, "w"), w);
  }
}

TEST_F(State, ThatTheCallerHoldsIsCopied) {
  const std::vector<Tensor> before = ValuesIn(model_.scope);
  const TensorMap held = model_.scope.tensors();
  Step({1, 2});
  EXPECT_TRUE(TableMoved());
  EXPECT_TRUE(AllNear({held.at("rate"), held.at("table"), held.at("w")}, before));
}

TEST_F(State, ThatACallInFlightReadsIsCopied) {
  const Plan table = Must(Plan::Compile(step_.test, {.fetch = {"table"}}));
  const Tensor before = ValuesIn(model_.scope)[1];
  PendingRun reader = table.Start(model_.scope);
  Step({1, 2});
  EXPECT_TRUE(Near(Must(reader.Finish())[0], before));
}

TEST_F(State, InForeignMemoryIsCopied) {
  const Tensor values = ValuesIn(model_.scope)[1];
  void* page = mmap(nullptr, 800, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(page, values.data(), 800);
  mprotect(page, 800, PROT_READ);
  const auto unmap = [](std::byte* bytes) { munmap(bytes, 800); };
  model_.scope.Set("table",
                   Tensor::FromMemory(DType::kFloat32, {50, 4},
                                      {{static_cast<std::byte*>(page), unmap}, CPUPlace()}));
  Step({1, 2});
}

TEST_F(State, IsUnchangedByAStepThatFailsIsStoppedOrIsDropped) {
  const uint64_t version = model_.scope.version();
  EXPECT_ERROR(model_.Try(StepIds({1, 50})), "outside");
  { const PendingRun dropped = model_.plan.Start(model_.scope, StepIds({1})); }
  // However late the stop comes, either all of the step happens or none.
  for (int allowed = 0;; ++allowed) {
    ASSERT_EQ(model_.scope.version(), version);
    ASSERT_TRUE(AllNear(ValuesIn(model_.scope), ValuesIn(reference_.scope)));
    int asked = 0;
    const auto stop = [&] { return model_.scope.version() == version && asked++ >= allowed; };
    if (model_.plan.Run(model_.scope, StepIds({3}), {stop}).ok()) break;
  }
  reference_.Run(StepIds({3}));
  Step({4});
  EXPECT_FALSE(TableMoved());
}

TEST_F(State, ShowsInThePlanAndPassesTheCheckAgainstTheReference) {
  EXPECT_THAT(
      Cat(Must(model_.plan.Report())),
      testing::ContainsRegex("lock +the scope, to update in place table, w\n.*launch +sgd"));
  const TensorMap weights = model_.scope.tensors();
  EXPECT_FALSE(Must(FindDivergence(step_.train, weights, StepIds({1, 2}), {})).has_value());
  EXPECT_TRUE(AllNear(ValuesIn(model_.scope), ValuesIn(reference_.scope)));
}

TEST(Updates, LeaveTheOldValueToWhatStillNeedsIt) {
  enum Need { kFetch, kSave, kUpdate, kBranch };
  for (const Need need : {kFetch, kSave, kUpdate, kBranch}) {
    ProgramBuilder b;
    const Var a = b.Parameter({2}, DType::kFloat32, {"a", Initializer::Constant(8)});
    const Var other = b.Parameter({2}, DType::kFloat32, {"other", Initializer::Constant(0)});
    const Var x = b.Input("x", {2});
    const auto view = [&]() -> Vars { return {ops::Reshape(a, {2})}; };
    const Var old =
        need == kBranch ? Cond(ops::Equal(ops::Mean(x), ops::Mean(x)), view, view)[0] : view()[0];
    AddSgd(b, a, x);
    if (need == kUpdate) AddSgd(b, other, old);
    Program program = Must(b.Build({need == kFetch || need == kBranch ? old : x}));
    if (need == kSave) {
      program.blocks[0].ops.push_back({"assign", {{"X", {old.name()}}}, {{"Out", {"other"}}}});
    }
    Runnable model(program, b.startup());
    Runnable reference(program, b.startup(), {.optimize = false});
    for (int i = 0; i < 3; ++i) {
      const TensorMap feeds = {{"x", Vector({2, 4})}};
      EXPECT_TRUE(AllNear(model.Run(feeds), reference.Run(feeds))) << need;
      EXPECT_TRUE(AllNear(ValuesIn(model.scope), ValuesIn(reference.scope))) << need;
    }
    EXPECT_TRUE(Near(model.scope.tensors()["a"], Vector({5, 2})));
  }
}

TEST(Updates, OfOneVariableInARowShareItsBytes) {
  ProgramBuilder b;
  const Var a = b.Parameter({2}, DType::kFloat32, {"a", Initializer::Constant(8)});
  const Var x = b.Input("x", {2});
  AddSgd(b, a, x);
  AddSgd(b, a, x);
  Runnable model(b, {});
  const TensorMap feeds = {{"x", Vector({1, 2})}};
  model.Run(feeds);
  const int64_t allocations = GetMemoryStats().host_allocations;
  model.Run(feeds);
  EXPECT_EQ(GetMemoryStats().host_allocations, allocations);
  EXPECT_TRUE(Near(model.scope.tensors()["a"], Vector({6, 4})));
}

TEST(Updates, IntoAnotherVariableLeaveTheirInputAlone) {
  ProgramBuilder b;
  const Var a = b.Parameter({1}, DType::kFloat32, {"a", Initializer::Constant(8)});
  b.Parameter({1}, DType::kFloat32, {"other"});
  AddSgd(b, a, b.Input("x", {1}));
  Program program = Must(b.Build({}));
  program.blocks[0].ops.back().outputs["ParamOut"] = {"other"};
  Runnable model(program, b.startup());
  model.Run({{"x", Vector({2})}});
  EXPECT_TRUE(AllNear(ValuesIn(model.scope), {Vector({8}), Vector({7}), Vector({0.5})}));
}

TEST(Updates, FromManyThreadsAreAllKeptAndNeverSeenHalfDone) {
  constexpr int kSize = 2000;
  constexpr int kSteps = 100;
  ProgramBuilder b;
  const Var one = b.Parameter({kSize}, DType::kFloat32, {"one", Initializer::Constant(0)});
  const Var two = b.Parameter({kSize}, DType::kFloat32, {"two", Initializer::Constant(0)});
  const Plan reader =
      Must(Plan::Compile(Must(b.Build({ops::ReduceMin(one), ops::ReduceMax(two)}))));
  const Var gradient = ops::FillAnyLike(one, {.value = -2});
  AddSgd(b, one, gradient);
  AddSgd(b, two, gradient);
  Runnable model(b, {});
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&, trains = i < 2] {
        for (int step = 0; step < kSteps; ++step) {
          const std::vector<Tensor> read = trains ? model.Run() : Must(reader.Run(model.scope));
          const TensorMap now = model.scope.tensors();
          ASSERT_TRUE(trains || Near(read[0], read[1]));
          ASSERT_EQ(now.at("one").values<float>()[0], now.at("two").values<float>().back());
        }
      });
    }
  }
  EXPECT_EQ(model.scope.tensors()["two"].values<float>()[0], 2 * kSteps);
}

TEST(Updates, RaceWithNothingWhereverTheyArePlaced) {
  int races_found = 0;
  for (const StepGuards& guards : AllStepGuards()) {
    const Plan plan = Must(Plan::Compile(SparseStep(guards).train, {.assume_gpus = 2}));
    const PlanReport report = Must(plan.Report(StepIds({1, 2, 3})));
    ASSERT_EQ(FindRace(report.steps), std::nullopt) << report;
    // The verifier sees state too: a second stream that read it would race with its update.
    std::vector<StepReport> damaged = report.steps;
    const auto update = std::ranges::find(damaged, "sgd", &StepReport::kernel);
    damaged.insert(update, {.stream = "elsewhere", .reads = update->writes});
    races_found += FindRace(damaged).has_value();
  }
  EXPECT_EQ(races_found, 81);
}

TEST(Updates, StayOnTheHostWithATableThatOnlyTheHostReads) {
  const CompileOptions options = {
      .place = CUDAPlace(0), .guards = {{"lookup_table*", "cpu"}}, .assume_gpus = 1};
  EXPECT_THAT(Outline(Must(Must(Plan::Compile(SparseStep().train, options)).Report()).steps),
              testing::IsSupersetOf({"sgd@cpu", "sgd@gpu:0"}));
}

TEST(Updates, LeaveAWarmStepOfAnOptimizerNothingToAllocateButItsLoss) {
  ProgramBuilder b;
  const Var ids = b.Input("ids", {-1, 1}, DType::kInt64, /*lod_level=*/1);
  const Var pooled = ops::SequencePool(nn::Embedding(ids, 1000, 8, {.is_sparse = true}));
  const Var loss = ops::Mean(nn::Linear(ops::Tanh(nn::Linear(pooled, 8)), 1));
  const Plan test = Must(Plan::Compile(Must(b.Build({loss}))));
  optimizer::Minimize(
      loss, {.rule = optimizer::Adam{.lazy_mode = true}, .clip = optimizer::ClipByGlobalNorm{1}});
  Runnable model(b, {loss});
  for (int step = 0; step < 6; ++step) {
    const TensorMap feeds = {{"ids", RandomIdSequences({3, 0, 5}, 1000, step)}};
    const std::vector<Tensor> foreseen = Must(test.Run(model.scope, feeds));
    const int64_t allocations = GetMemoryStats().host_allocations;
    EXPECT_TRUE(AllNear(model.Run(feeds), foreseen));
    EXPECT_TRUE(step < 3 || GetMemoryStats().host_allocations == allocations + 1) << step;
  }
}

TEST(Startup, HoldsALargeTableOnlyOnce) {
  constexpr int64_t kBytes = 4 << 20;
  ProgramBuilder b;
  b.Parameter({kBytes / 16, 4}, DType::kFloat32, {"table"});
  const Plan plan = Must(Plan::Compile(b.startup(), {.limits = {.max_memory = kBytes * 5 / 4}}));
  Scope scope;
  const size_t before = GetMemoryStats().host_bytes;
  EXPECT_OK(plan.Run(scope));
  EXPECT_LT(GetMemoryStats().host_bytes - before, kBytes * 5 / 4);
}

}  // namespace
}  // namespace lode::test
