#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "framework/device/pinned_pool.h"
#include "ops/ops.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

class PinnedMemory : public testing::Test {
 protected:
  PinnedMemory() { TrimPinnedPool(); }
  ~PinnedMemory() override { ConfigurePinnedPool({}); }
};

Tensor Pinned(int64_t bytes) { return Must(Empty({bytes}, DType::kUInt8, {.pin_memory = true})); }

TEST_F(PinnedMemory, RoundingWastesAtMostAnEighth) {
  const PinnedPoolStats before = GetPinnedPoolStats();
  constexpr size_t kBytes = 129.5 * (1 << 20);
  const Tensor tensor = Pinned(kBytes);
  const PinnedPoolStats after = GetPinnedPoolStats();
  EXPECT_EQ(after.requested_bytes - before.requested_bytes, kBytes);
  EXPECT_GE(after.reserved_bytes - before.reserved_bytes, kBytes);
  EXPECT_LE(after.reserved_bytes - before.reserved_bytes, kBytes + kBytes / 8);
}

TEST_F(PinnedMemory, BlocksAreReusedUntilTrimmed) {
  const PinnedPoolStats before = GetPinnedPoolStats();
  for (int i = 0; i < 5; ++i) Pinned(100'000);
  EXPECT_EQ(GetPinnedPoolStats().allocations, before.allocations + 1);
  EXPECT_EQ(GetPinnedPoolStats().reuses, before.reuses + 4);
  TrimPinnedPool();
  EXPECT_EQ(GetPinnedPoolStats().reserved_bytes, before.reserved_bytes);
}

TEST_F(PinnedMemory, AProducerWaitsAtTheCap) {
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

TEST_F(PinnedMemory, PastTheCapAskingOutrightFailsAndPinMemoryFallsBack) {
  ConfigurePinnedPool({.cap_bytes = 1 << 20});
  EXPECT_ERROR(Empty({1 << 20}, DType::kFloat32, {CUDAPinnedPlace()}), "cap");
  EXPECT_FALSE(Pinned(4 << 20).is_pinned());
}

// Each feed is dropped as its run starts, so a pool that took it back too early would refill it.
TEST_F(PinnedMemory, FeedsInFlightKeepTheirValues) {
  constexpr int64_t kCount = 1 << 20;
  ProgramBuilder b;
  const Var last = ops::Slice(b.Input("x", {-1}), {0}, {kCount - 1}, {kCount});
  Runnable model(b, {ops::Abs(last)}, {.place = CUDAPlace(0), .strict = true});
  std::vector<PendingRun> runs;
  for (int i = 0; i < 8; ++i) {
    Tensor feed = Must(Empty({kCount}, DType::kFloat32, {CUDAPinnedPlace()}));
    std::fill_n(feed.mutable_values<float>().data(), kCount, i);
    runs.push_back(model.plan.Start(model.scope, {{"x", std::move(feed)}}));
  }
  for (int i = 0; i < 8; ++i) EXPECT_EQ(Must(runs[i].Finish())[0].values<float>()[0], i);
}

}  // namespace
}  // namespace lode::test
