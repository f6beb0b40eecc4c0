#include <gmock/gmock.h>

#include <thread>

#include "ops/ops.h"
#include "tests/gpu/emulated.h"
#include "tests/support/programs.h"
#include "tests/support/random_program.h"

namespace lode::test {
namespace {

using EmulatedRun = Emulated;

// A host lookup, and a product on the GPU.
Runnable SplitModel() {
  ProgramBuilder b;
  const Var rows = ops::LookupTable(b.Parameter({50, 8}), b.Input("ids", {-1}, DType::kInt64));
  const DeviceGuard guard(b, "gpu");
  return {b, {ops::Tanh(ops::Matmul(rows, b.Parameter({8, 3})))}};
}

TensorMap Ids(int count, int seed) { return {{"ids", RandomIds({count}, 50, seed)}}; }

TEST_F(EmulatedRun, RandomProgramsWithRandomGuardsEqualTheReferencePath) {
  for (int seed = 0; seed < 150; ++seed) {
    emulator::SetSeed(seed);
    ASSERT_NO_FATAL_FAILURE(CheckRandomGuardedProgram(seed));
  }
  EXPECT_GT(emulator::GetCounters().launches, 1000);
}

TEST_F(EmulatedRun, ThreadsShareAPlan) {
  Runnable model = SplitModel();
  std::vector<std::jthread> threads;
  for (int seed = 1; seed <= 4; ++seed) {
    threads.emplace_back([&model, seed, expected = model.Run(Ids(seed, seed))] {
      for (int i = 0; i < 20; ++i) ASSERT_TRUE(AllNear(model.Run(Ids(seed, seed)), expected));
    });
  }
}

TEST_F(EmulatedRun, AWarmCallMakesOnePinnedUploadAndAllocatesNothing) {
  Runnable model = SplitModel();
  model.Run(Ids(40, 1));
  emulator::ResetCounters();
  model.Run(Ids(32, 2));
  const emulator::Counters counters = emulator::GetCounters();
  EXPECT_EQ(counters.uploads.count, 1);
  EXPECT_EQ(counters.uploads.bytes, 32 * 8 * 4);
  EXPECT_EQ(counters.downloads.count, 1);
  EXPECT_EQ(counters.pageable_copies.count, 0);
  EXPECT_EQ(counters.host_synchronizations, 1);
  EXPECT_EQ(counters.device_allocations + counters.pinned_allocations, 0);
}

TEST_F(EmulatedRun, OnlyAWeightThatChangedIsUploadedAgain) {
  ProgramBuilder b;
  const Var x = ops::ElementwiseMax(b.Input("x", {2}), b.Parameter({2}, DType::kFloat32, {"low"}));
  const Var out = ops::ElementwiseMin(x, b.Parameter({2}, DType::kFloat32, {"high"}));
  Runnable model(b, {out}, {.place = CUDAPlace(0)});
  const TensorMap feeds = {{"x", Vector({100, 100})}};
  model.Run(feeds);
  model.scope.Set("high", Vector({7, 8}));
  emulator::ResetCounters();
  EXPECT_TRUE(Near(model.Run(feeds)[0], Vector({7, 8})));
  EXPECT_EQ(emulator::GetCounters().uploads.count, 2);  // And the feed.
}

TEST_F(EmulatedRun, TheNextBatchIsStagedWhileTheGpuIsBusy) {
  Runnable model = SplitModel();
  const std::vector<Tensor> expected[] = {model.Run(Ids(5, 1)), model.Run(Ids(5, 2))};
  emulator::Hold(emulator::kKernels);
  emulator::ResetCounters();
  PendingRun first = model.plan.Start(model.scope, Ids(5, 1));
  PendingRun second = model.plan.Start(model.scope, Ids(5, 2));
  EXPECT_EQ(emulator::GetCounters().uploads.count, 2);
  EXPECT_EQ(emulator::GetCounters().host_synchronizations, 0);
  emulator::Release();
  EXPECT_TRUE(AllNear(Must(second.Finish()), expected[1]));
  EXPECT_TRUE(AllNear(Must(first.Finish()), expected[0]));
  EXPECT_ERROR(first.Finish(), "finished already");
}

TEST_F(EmulatedRun, AReadWaitsForASlowKernel) {
  Runnable model = SplitModel();
  const std::vector<Tensor> expected = model.Run(Ids(5, 1));
  model.Run(Ids(5, 2));
  emulator::Hold(emulator::kKernels);
  const std::jthread reader([&] { EXPECT_TRUE(AllNear(model.Run(Ids(5, 1)), expected)); });
  emulator::AwaitBlockedThread();
  emulator::Release();
}

TEST_F(EmulatedRun, APinnedFeedIsUploadedAsItIsAndOutlivesItsOwner) {
  constexpr int64_t kCount = 1 << 17;
  ProgramBuilder b;
  Runnable model(b, {ops::ReduceMax(b.Input("x", {-1}))}, {.place = CUDAPlace(0)});
  const auto filled = [](float value) {
    Tensor tensor = Must(Empty({kCount}, DType::kFloat32, {.pin_memory = true}));
    std::fill_n(tensor.mutable_values<float>().data(), kCount, value);
    return tensor;
  };
  emulator::Hold();
  PendingRun ones = model.plan.Start(model.scope, {{"x", filled(1)}});
  const Tensor twos = filled(2);
  EXPECT_LT(GetPinnedPoolStats().in_use_bytes, 3U * kCount * 4);  // No staging copy.
  emulator::Release();
  EXPECT_EQ(Must(ones.Finish())[0].values<float>()[0], 1);
}

TEST_F(EmulatedRun, OffsetsSurviveEachHopAndAreUploadedOnce) {
  ProgramBuilder b;
  const Var x = ops::Abs(b.Input("x", {-1, 1}, DType::kFloat32, /*lod_level=*/2));
  const Var reversed = [&] {
    const DeviceGuard guard(b, "gpu");
    return ops::SequenceReverse(ops::SequenceSoftmax(ops::SequenceReverse(x)));
  }();
  Runnable model(b, {ops::SequencePool(reversed, {.pooltype = "SUM"})});
  const Tensor feed = Ragged({{0, 1, 3}, {0, 2, 3, 5}}, {5, 1}, {1, 2, 3, 4, 5});
  EXPECT_TRUE(Near(model.Run({{"x", feed}})[0], Ragged({{0, 1, 3}}, {3, 1}, {1, 1, 1})));
  EXPECT_EQ(emulator::GetCounters().uploads.count, 1);
  EXPECT_EQ(emulator::GetCounters().uploads.bytes, 64 + 5 * 4);  // Seven offsets, padded.
}

TEST_F(EmulatedRun, ABadIdIsAnErrorAndTheNextRunWorks) {
  ProgramBuilder b;
  const Var table = b.Parameter({3, 1}, DType::kFloat32, {"", Initializer::Constant(4)});
  Runnable model(b, {ops::LookupTable(table, b.Input("ids", {-1}, DType::kInt64))},
                 {.place = CUDAPlace(0)});
  EXPECT_ERROR(model.Try({{"ids", Vector<int64_t>({3})}}),
               "feed 'ids': id 3 at row 0 is outside the table's 3 rows");
  { const PendingRun dropped = model.plan.Start(model.scope, {{"ids", Vector<int64_t>({9})}}); }
  EXPECT_TRUE(Near(model.Run({{"ids", Vector<int64_t>({2})}})[0], Dense({1, 1}, {4})));
}

TEST_F(EmulatedRun, AFailureOfAnyCallLeavesThePlanUsable) {
  const auto [program, startup] = MakeRandomProgram(11, {"gpu:0", "gpu:1", "cpu"});
  const TensorMap feeds = RandomProgramFeeds(1, 3);
  const std::vector<Tensor> expected =
      Runnable(program, startup, {.guards = {{"*", "cpu"}}}).Run(feeds);
  for (const char* function : {"cudaMalloc", "cudaHostAlloc", "cudaMemcpyAsync", "cudaLaunchKernel",
                               "cudaEventRecord", "cudaStreamWaitEvent", "cudaEventSynchronize",
                               "cudaStreamCreateWithFlags", "cudaEventCreateWithFlags"}) {
    int nth = 1;
    for (;; ++nth) {
      SCOPED_TRACE(Cat("call ", nth, " of ", function));
      TrimPinnedPool();
      Runnable model(program, startup);
      emulator::FailCall(function, nth);
      const absl::StatusOr<std::vector<Tensor>> results = model.Try(feeds);
      const bool injected = emulator::GetCounters().injected_failures > 0;
      emulator::Reset();
      if (results.ok()) {
        ASSERT_TRUE(AllNear(*results, expected));
      }
      ASSERT_TRUE(AllNear(model.Run(feeds), expected));
      if (!injected) break;
    }
    EXPECT_GT(nth, 1) << function << " was never called";
  }
}

TEST_F(EmulatedRun, DroppingAPlanFreesItsDeviceMemory) {
  SplitModel().Run(Ids(5, 1));  // cuBLAS keeps a workspace.
  const int64_t before = emulator::DeviceBytesInUse(0);
  {
    Runnable model = SplitModel();
    model.Run(Ids(500, 1));
    const int64_t warm = emulator::DeviceBytesInUse(0);
    model.plan.Trim();
    EXPECT_LT(emulator::DeviceBytesInUse(0), warm);
  }
  EXPECT_EQ(emulator::DeviceBytesInUse(0), before);
}

}  // namespace
}  // namespace lode::test
