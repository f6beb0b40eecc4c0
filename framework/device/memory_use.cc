#include "framework/device/memory_use.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "framework/base/control_group.h"
#include "framework/base/status.h"

namespace lode {
namespace {

std::atomic<size_t> counted_host_bytes = 0;
std::atomic<size_t> counted_gpu_bytes = 0;
std::atomic<int64_t> counted_host_allocations = 0;

thread_local internal::MemoryBudget* current_budget = nullptr;

struct CountingDeleter {
  void operator()(std::byte* block) const {
    free(block, place);
    (place.is_gpu() ? counted_gpu_bytes : counted_host_bytes) -= bytes;
    // Freeing what an earlier run took must not let each run take more than the last.
    if (current_budget != nullptr && place.is_host()) {
      current_budget->taken -= std::min(current_budget->taken, bytes);
    }
  }

  void (*free)(void*, Place);
  size_t bytes;
  Place place;
};

}  // namespace

MemoryStats GetMemoryStats() {
  return {counted_host_bytes, counted_gpu_bytes, counted_host_allocations};
}

namespace internal {

ScopedBudget::ScopedBudget(MemoryBudget* budget)
    : previous_(std::exchange(current_budget, budget)) {}

ScopedBudget::~ScopedBudget() { current_budget = previous_; }

size_t MachineMemory() {
  static const size_t least =
      std::min(static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE),
               OwnControlGroupLimits().memory);
  return least;
}

void ReturnFreedMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

absl::Status CheckBudget(size_t bytes) {
  const MemoryBudget* budget = current_budget;
  if (budget == nullptr || bytes <= budget->limit - budget->taken) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted, "the run needs at least ",
               budget->taken + bytes, " bytes of host memory, but its limit is ", budget->limit,
               "; use a smaller batch, or raise max_memory");
}

Memory CountedMemory(void* block, size_t bytes, Place place, void (*free)(void*, Place)) {
  (place.is_gpu() ? counted_gpu_bytes : counted_host_bytes) += bytes;
  if (place.is_host()) {
    ++counted_host_allocations;
    if (current_budget != nullptr) current_budget->taken += bytes;
  }
  return {{static_cast<std::byte*>(block), CountingDeleter{free, bytes, place}}, place};
}

bool IsOwnMemory(const Memory& memory) {
  return std::get_deleter<CountingDeleter>(memory.bytes) != nullptr;
}

size_t OwnCapacity(const Memory& memory) {
  const auto* deleter = std::get_deleter<CountingDeleter>(memory.bytes);
  return deleter != nullptr ? deleter->bytes : 0;
}

}  // namespace internal
}  // namespace lode
