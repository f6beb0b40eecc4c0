#include <chrono>

#include "framework/device/memory_use.h"
#include "ops/layers/control_flow.h"
#include "ops/layers/layers.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "ops/optimizer/optimizer.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

class Frozen : public testing::Test {
 protected:
  static constexpr int kLayers = 4;
  static constexpr size_t kLayerBytes = sizeof(float) * 256 * 256;

  Var Layers(Var x) const {
    for (int i = 0; i < kLayers; ++i) x = ops::Tanh(nn::Linear(x, 256));
    return x;
  }

  // Also notes what an ordinary plan gives.
  Plan Freeze(const Var& result, const CompileOptions& options = {}) {
    expected_ = Runnable(b_, {result}).Run(feeds_);
    Must(RunOnce(b_.startup(), scope_));
    return Must(Plan::CompileFrozen(Must(b_.Build({result})), scope_, options));
  }

  ProgramBuilder b_;
  Var x_ = b_.Input("x", {-1, 256});
  TensorMap feeds_ = {{"x", Random({2, 256})}};
  Scope scope_;
  std::vector<Tensor> expected_;
};

TEST_F(Frozen, HoldsEachWeightOnceAndNeedsNoScope) {
  const size_t before = GetMemoryStats().host_bytes;
  const Plan plan = Freeze(Layers(x_));
  EXPECT_TRUE(scope_.tensors().empty());
  for (int call = 0; call < 2; ++call) {
    Scope any;
    EXPECT_TRUE(AllNear(Must(plan.Run(any, feeds_)), expected_));
  }
  EXPECT_LT(GetMemoryStats().host_bytes - before, (kLayers + 1) * kLayerBytes);
}

TEST_F(Frozen, RefusesAScopeThatLacksAWeightAndLeavesItWhole) {
  const Var hidden = Layers(x_);
  Must(RunOnce(b_.startup(), scope_));
  const Var out = nn::Linear(hidden, 2, {.weight = {"late"}});
  EXPECT_ERROR(Plan::CompileFrozen(Must(b_.Build({out})), scope_), "no value for 'late'");
  EXPECT_EQ(scope_.tensors().size(), 2U * kLayers);
}

TEST_F(Frozen, SharesAWeightWithABranch) {
  const nn::LinearOptions shared = {.weight = {"w"}};
  const Var hidden = nn::Linear(x_, 256, shared);
  const Plan plan = Freeze(Cond(
      ops::ReduceMax(x_) > 0, [&]() -> Vars { return {nn::Linear(hidden, 256, shared)}; },
      [&]() -> Vars { return {hidden}; })[0]);
  EXPECT_TRUE(AllNear(Must(plan.Run(scope_, feeds_)), expected_));
}

TEST_F(Frozen, GoesOnPackingAfterRunsThatPassTheirDeadline) {
  const Plan plan = Freeze(Layers(x_));
  const int64_t before = GetMemoryStats().host_allocations;
  for (int call = 1; call < kLayers; ++call) {
    EXPECT_ERROR(plan.Run(scope_, feeds_, {.deadline = std::chrono::steady_clock::now()}),
                 "deadline");
    EXPECT_EQ(GetMemoryStats().host_allocations - before, call);
  }
  EXPECT_TRUE(AllNear(Must(plan.Run(scope_, feeds_)), expected_));
}

TEST_F(Frozen, FailingRunsDoNotGatherMoreThanTheLimit) {
  Runnable model(b_, {Layers(x_)}, {.limits = {.max_memory = 2 * kLayerBytes}});
  const size_t before = GetMemoryStats().host_bytes;
  for (int call = 0; call < 2 * kLayers; ++call) EXPECT_ERROR(model.Try(feeds_), "max_memory");
  EXPECT_LE(GetMemoryStats().host_bytes - before, 2 * kLayerBytes);
}

TEST_F(Frozen, LeavesTheWeightsOfATrainingProgramInTheScope) {
  const Var loss = ops::ReduceMean(Layers(x_));
  optimizer::Minimize(loss, {});
  const Plan plan = Freeze(loss);
  EXPECT_FALSE(scope_.tensors().empty());
  EXPECT_TRUE(AllNear(Must(plan.Run(scope_, feeds_)), expected_));
}

}  // namespace
}  // namespace lode::test
