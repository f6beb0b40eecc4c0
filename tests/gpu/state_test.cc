#include <gmock/gmock.h>

#include "tests/executor/sparse_step.h"
#include "tests/gpu/emulated.h"

namespace lode::test {
namespace {

using EmulatedState = Emulated;

TEST_F(EmulatedState, StaysOnItsGpuForEveryPlan) {
  const SparseStep step;
  Runnable model(step.train, step.b.startup(), {.place = CUDAPlace(0)});
  const Plan test = Must(Plan::Compile(step.test, {.place = CUDAPlace(0)}));
  const auto train_and_test = [&] {
    model.Run(StepIds({1, 2}));
    EXPECT_OK(test.Run(model.scope, StepIds({1, 2})));
  };
  train_and_test();
  emulator::ResetCounters();
  train_and_test();
  const emulator::Counters counters = emulator::GetCounters();
  EXPECT_EQ(counters.uploads.bytes, 2 * 2 * 8);        // The ids,
  EXPECT_EQ(counters.downloads.bytes, 2 * 2 * 4 * 4);  // and the fetch.
  EXPECT_EQ(counters.device_copies.count + counters.device_allocations, 0);
  EXPECT_EQ(model.scope.Find("table").value().tensor.place(), CPUPlace());
}

TEST_F(EmulatedState, AFailureDuringTheUpdatesSaysSoAndLeavesNothingStale) {
  const SparseStep step({"cpu", "cpu", "gpu", "gpu"});
  Runnable model(step.train, step.b.startup());
  model.Run(StepIds({1, 2}));
  const uint64_t version = model.scope.Find("w").value().version;
  emulator::FailCall("cudaLaunchKernel", /*nth=*/2);
  EXPECT_ERROR(model.Try(StepIds({1, 2})), "the scope may hold part of this run's updates");
  EXPECT_NE(model.scope.Find("w").value().version, version);
  EXPECT_OK(model.Try(StepIds({1, 2})));
}

}  // namespace
}  // namespace lode::test
