#include <gmock/gmock.h>

#include <algorithm>

#include "framework/device/backend.h"
#include "tests/executor/sparse_step.h"

namespace lode::test {
namespace {

TEST(StateOnGpu, EqualsTheReferencePathWhereverItsOpsArePlaced) {
  const int gpus = Must(GpuBackend())->device_count();
  int seed = 0;
  for (const StepGuards& guards : AllStepGuards()) {
    ++seed;
    if (gpus < 2 && std::count(guards.begin(), guards.end(), "gpu:1") > 0) continue;
    const SparseStep step(guards);
    Runnable model(step.train, step.b.startup(), {.optimize = seed % 4 != 0});
    const Plan test = Must(Plan::Compile(step.test, {.fetch = {step.test.fetches[0], "w"}}));
    const CompileOptions plain = {.optimize = false, .guards = {{"*", ""}}};
    Runnable reference(step.train, step.b.startup(), plain);
    for (int64_t i = 0; i < 3; ++i) {
      const std::vector<Tensor> foreseen = Must(test.Run(model.scope, StepIds({i, 9})));
      ASSERT_TRUE(Near(foreseen[1], reference.scope.tensors()["w"])) << seed;
      const std::vector<Tensor> expected = reference.Run(StepIds({i, 9}));
      ASSERT_TRUE(Near(foreseen[0], expected[0])) << seed;
      ASSERT_TRUE(AllNear(model.Run(StepIds({i, 9})), expected)) << seed;
    }
    ASSERT_TRUE(AllNear(ValuesIn(model.scope), ValuesIn(reference.scope))) << seed;
  }
}

TEST(StateOnGpu, IsUnchangedByAFaultOnTheGpu) {
  const SparseStep step;
  Runnable model(step.train, step.b.startup(), {.place = CUDAPlace(0)});
  model.Run(StepIds({1, 2}));
  const std::vector<Tensor> before = ValuesIn(model.scope);
  EXPECT_ERROR(model.Try(StepIds({1, 50})), "outside");
  EXPECT_TRUE(AllNear(ValuesIn(model.scope), before, {0, 0}));
  EXPECT_OK(model.Try(StepIds({1, 2})));
}

}  // namespace
}  // namespace lode::test
