// Public API: the process's pool of pinned host memory. Pinning is slow and takes pages from the
// rest of the machine, so freed blocks are kept for reuse and the total is capped.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "framework/device/memory.h"

namespace lode {

struct PinnedPoolOptions {
  size_t cap_bytes = size_t{2} << 30;
  // At the cap, a request waits this long for other threads to free blocks, and then fails or, for
  // `pin_memory`, falls back to ordinary memory. The bound keeps a lone thread from hanging.
  std::chrono::milliseconds longest_wait = std::chrono::seconds(5);
};

struct PinnedPoolStats {
  size_t requested_bytes = 0;  // Asked for by the blocks in use.
  size_t in_use_bytes = 0;    // The same after rounding, which adds at most an eighth or 256 bytes.
  size_t reserved_bytes = 0;  // In use or kept for reuse. Never grows past the cap.
  size_t peak_reserved_bytes = 0;
  int64_t allocations = 0;  // Blocks taken from the driver.
  int64_t reuses = 0;
  int64_t waits = 0;
  int64_t fallbacks = 0;  // Requests given ordinary memory.
};

// Also starts `peak_reserved_bytes` afresh.
void ConfigurePinnedPool(const PinnedPoolOptions& options);
PinnedPoolStats GetPinnedPoolStats();
// Hands the blocks that are not in use back to the system.
void TrimPinnedPool();

namespace internal {
// A block returns to the pool when its last owner drops it. Whoever queues a copy of one holds it
// until that copy's event is reached.
absl::StatusOr<Memory> AllocatePinned(size_t bytes, WhenPoolIsFull when_full);
void CountPinnedFallback(const absl::Status& cause);
}  // namespace internal

}  // namespace lode
