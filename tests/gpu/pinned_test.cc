#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "ops/ops.h"
#include "tests/gpu/emulated.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

using EmulatedPinning = Emulated;

Tensor Pinned(int64_t bytes) { return Must(Empty({bytes}, DType::kUInt8, {.pin_memory = true})); }

TEST_F(EmulatedPinning, PinMemoryGivesHostMemoryWhicheverPlaceIsNamed) {
  EXPECT_TRUE(Must(Empty({2}, DType::kInt32, {CUDAPlace(1), /*pin_memory=*/true})).is_pinned());
  const Tensor ragged = Ragged({{0, 1, 3}}, {3}, {1, 2, 3});
  const Tensor pinned = Must(PinMemory(ragged));
  EXPECT_TRUE(pinned.is_pinned() && !ragged.is_pinned());
  EXPECT_TRUE(Near(pinned, ragged));
  EXPECT_EQ(Must(PinMemory(pinned)).data(), pinned.data());

  const Tensor on_gpu = Must(pinned.To(CUDAPlace(1)));
  EXPECT_EQ(Must(on_gpu.NewEmpty({4})).place(), CUDAPlace(1));
  EXPECT_TRUE(Must(on_gpu.NewEmpty({4}, {.pin_memory = true})).is_pinned());
  EXPECT_TRUE(Near(Must(PinMemory(on_gpu)), ragged));
  EXPECT_ERROR(ragged.To(CUDAPlace(2)), "there is no gpu:2; this machine has 2 GPUs");
}

TEST_F(EmulatedPinning, RoundingWastesAtMostAnEighth) {
  const PinnedPoolStats before = GetPinnedPoolStats();
  constexpr size_t kBytes = 129.5 * (1 << 20);
  const Tensor tensor = Pinned(kBytes);
  const PinnedPoolStats after = GetPinnedPoolStats();
  EXPECT_EQ(after.requested_bytes - before.requested_bytes, kBytes);
  EXPECT_GE(after.reserved_bytes - before.reserved_bytes, kBytes);
  EXPECT_LE(after.reserved_bytes - before.reserved_bytes, kBytes + kBytes / 8);
}

TEST_F(EmulatedPinning, BlocksAreReusedUntilTrimmed) {
  const PinnedPoolStats before = GetPinnedPoolStats();
  for (int i = 0; i < 5; ++i) Pinned(100'000);
  EXPECT_EQ(GetPinnedPoolStats().allocations, before.allocations + 1);
  EXPECT_EQ(GetPinnedPoolStats().reuses, before.reuses + 4);
  TrimPinnedPool();
  EXPECT_EQ(GetPinnedPoolStats().reserved_bytes, before.reserved_bytes);
}

TEST_F(EmulatedPinning, AProducerWaitsAtTheCap) {
  constexpr size_t kCap = 64 << 20;
  constexpr int kBatches = 40;
  ConfigurePinnedPool({.cap_bytes = kCap, .longest_wait = std::chrono::minutes(5)});
  const PinnedPoolStats before = GetPinnedPoolStats();
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Tensor> queue;
  const std::jthread producer([&] {
    for (int i = 0; i < kBatches; ++i) {
      Tensor batch = Pinned((9 + i * 7 % 11) << 20);
      std::unique_lock lock(mutex);
      changed.wait(lock, [&] { return queue.size() < 8; });
      queue.push_back(std::move(batch));
      changed.notify_all();
    }
  });
  while (GetPinnedPoolStats().waits == before.waits) std::this_thread::yield();
  for (int i = 0; i < kBatches; ++i) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return !queue.empty(); });
    EXPECT_TRUE(queue.front().is_pinned());
    queue.pop_front();
    changed.notify_all();
  }
  EXPECT_LE(GetPinnedPoolStats().peak_reserved_bytes, kCap);
}

TEST_F(EmulatedPinning, PastTheCapAskingOutrightFailsAndPinMemoryFallsBack) {
  ConfigurePinnedPool({.cap_bytes = 1 << 20});
  EXPECT_ERROR(Empty({1 << 20}, DType::kFloat32, {CUDAPinnedPlace()}), "cap");
  EXPECT_FALSE(Pinned(4 << 20).is_pinned());
}

TEST_F(EmulatedPinning, AFailureToPinIsCountedAndKernelsStillLaunch) {
  ProgramBuilder b;
  Runnable model(b, {ops::Relu(b.Input("x", {-1}))}, {.place = CUDAPlace(0)});
  model.Run({{"x", Vector({1})}});
  const int64_t before = GetPinnedPoolStats().fallbacks;
  emulator::FailCall("cudaHostAlloc", 1, emulator::kAlways);
  const Tensor plain = Must(PinMemory(Iota({1000})));
  EXPECT_FALSE(plain.is_pinned());
  EXPECT_EQ(GetPinnedPoolStats().fallbacks, before + 1);
  EXPECT_FALSE(emulator::HasStaleError());
  EXPECT_TRUE(Near(model.Run({{"x", plain}})[0], plain));
}

}  // namespace
}  // namespace lode::test
