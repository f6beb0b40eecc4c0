#include "framework/device/pinned_pool.h"

#include <algorithm>
#include <bit>
#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>

#include "framework/base/status.h"
#include "framework/device/backend.h"

namespace lode {
namespace {

// There are eight block sizes between one power of two and the next.
size_t PinnedBlockSize(size_t bytes) {
  constexpr size_t kSmallest = 256;
  return RoundUp(std::max(bytes, kSmallest), std::max(std::bit_floor(bytes) / 8, kSmallest));
}

class PinnedPool {
 public:
  static PinnedPool& Get() {
    static auto& pool = *new PinnedPool;
    return pool;
  }

  absl::StatusOr<Memory> Take(Backend& backend, size_t bytes, WhenPoolIsFull when_full) {
    const size_t size = PinnedBlockSize(bytes);
    std::unique_lock lock(mutex_);
    backend_ = &backend;
    const auto has_room = [&] { return stats_.in_use_bytes + size <= options_.cap_bytes; };
    if (!has_room() && when_full == WhenPoolIsFull::kWait && size <= options_.cap_bytes) {
      ++stats_.waits;
      room_made_.wait_for(lock, options_.longest_wait, has_room);
    }
    if (!has_room()) {
      return Error(absl::StatusCode::kResourceExhausted, "no room for ", bytes,
                   " bytes of pinned memory: ", stats_.in_use_bytes, " are in use, of a cap of ",
                   options_.cap_bytes, "; free some, or raise the cap with ConfigurePinnedPool");
    }
    LODE_ASSIGN_OR_RETURN(void* block, ReuseOrReserve(size));
    stats_.requested_bytes += bytes;
    stats_.in_use_bytes += size;
    lock.unlock();
    const auto give_back = [this, bytes](std::byte* freed) { GiveBack(freed, bytes); };
    return Memory{{static_cast<std::byte*>(block), give_back}, CUDAPinnedPlace()};
  }

  void Configure(const PinnedPoolOptions& options) {
    const std::lock_guard lock(mutex_);
    options_ = options;
    ShrinkTo(options.cap_bytes);
    stats_.peak_reserved_bytes = stats_.reserved_bytes;
    room_made_.notify_all();
  }

  void Trim() {
    const std::lock_guard lock(mutex_);
    ShrinkTo(0);
  }

  PinnedPoolStats stats() {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

  // Returns how many there were before.
  int64_t CountFallback() {
    const std::lock_guard lock(mutex_);
    return stats_.fallbacks++;
  }

 private:
  absl::StatusOr<void*> ReuseOrReserve(size_t size) {
    if (auto spare = spare_allocations_.extract(size)) {
      ++stats_.reuses;
      return spare.mapped();
    }
    ShrinkTo(options_.cap_bytes - size);
    LODE_ASSIGN_OR_RETURN(void* block, backend_->AllocatePinned(size));
    ++stats_.allocations;
    stats_.reserved_bytes += size;
    stats_.peak_reserved_bytes = std::max(stats_.peak_reserved_bytes, stats_.reserved_bytes);
    return block;
  }

  void GiveBack(void* block, size_t bytes) {
    const size_t size = PinnedBlockSize(bytes);
    const std::lock_guard lock(mutex_);
    stats_.requested_bytes -= bytes;
    stats_.in_use_bytes -= size;
    spare_allocations_.emplace(size, block);
    ShrinkTo(options_.cap_bytes);
    room_made_.notify_all();
  }

  void ShrinkTo(size_t reserved_bytes) {
    while (stats_.reserved_bytes > reserved_bytes && !spare_allocations_.empty()) {
      const auto largest = spare_allocations_.extract(std::prev(spare_allocations_.end()));
      backend_->FreePinned(largest.mapped());
      stats_.reserved_bytes -= largest.key();
    }
  }

  std::mutex mutex_;
  std::condition_variable room_made_;
  Backend* backend_ = nullptr;
  PinnedPoolOptions options_;
  PinnedPoolStats stats_;
  std::multimap<size_t, void*> spare_allocations_;
};

}  // namespace

void ConfigurePinnedPool(const PinnedPoolOptions& options) { PinnedPool::Get().Configure(options); }

PinnedPoolStats GetPinnedPoolStats() { return PinnedPool::Get().stats(); }

void TrimPinnedPool() { PinnedPool::Get().Trim(); }

absl::StatusOr<Memory> internal::AllocatePinned(size_t bytes, WhenPoolIsFull when_full) {
  const absl::StatusOr<Backend*> backend = GpuBackend();
  if (!backend.ok()) return InContext(backend.status(), "pinned memory needs CUDA");
  return PinnedPool::Get().Take(**backend, bytes, when_full);
}

void internal::CountPinnedFallback(const absl::Status& cause) {
  if (PinnedPool::Get().CountFallback() > 0) return;
  WarnOnce(Cat("using ordinary memory in place of pinned: ", cause.message()));
}

}  // namespace lode
