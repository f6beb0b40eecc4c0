#include "framework/device/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "framework/base/status.h"
#include "framework/device/backend.h"
#include "framework/device/memory_use.h"
#include "framework/device/pinned_pool.h"

namespace lode {
namespace {

// Huge pages spare a large block most of its page faults and TLB misses. Many systems give them
// only on request, and a refusal does no harm.
void AskForHugePages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20;
  if (std::align(kHugePage, kHugePage, block, bytes) != nullptr) {
    madvise(block, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
}

absl::StatusOr<Memory> AllocateOnCpu(size_t bytes) {
  LODE_RETURN_IF_ERROR(internal::CheckBudget(bytes));
  void* block =
      std::aligned_alloc(kMemoryAlignment, RoundUp(bytes + (bytes == 0), kMemoryAlignment));
  if (block == nullptr) {
    return Error(absl::StatusCode::kResourceExhausted, "out of host memory for ", bytes,
                 " bytes; use a smaller batch");
  }
  AskForHugePages(block, bytes);
  return internal::CountedMemory(block, bytes, CPUPlace(),
                                 [](void* freed, Place) { std::free(freed); });
}

absl::StatusOr<Memory> AllocateOnGpu(int device, size_t bytes) {
  LODE_ASSIGN_OR_RETURN(Backend * backend, GpuBackend(device));
  LODE_ASSIGN_OR_RETURN(void* block, backend->Allocate(device, std::max<size_t>(bytes, 1)));
  return internal::CountedMemory(block, bytes, CUDAPlace(device), [](void* freed, Place gpu) {
    (*GpuBackend())->Free(gpu.index, freed);
  });
}

}  // namespace

absl::StatusOr<Memory> Allocate(Place place, size_t bytes) {
  if (place.is_gpu()) return AllocateOnGpu(place.index, bytes);
  if (place == CPUPlace()) return AllocateOnCpu(bytes);
  return internal::AllocatePinned(bytes, WhenPoolIsFull::kWait);
}

absl::StatusOr<Memory> AllocatePinnedOrPlain(size_t bytes, WhenPoolIsFull when_full) {
  absl::StatusOr<Memory> pinned = internal::AllocatePinned(bytes, when_full);
  if (pinned.ok()) return pinned;
  internal::CountPinnedFallback(pinned.status());
  return AllocateOnCpu(bytes);
}

absl::Status CopyBytes(void* to, Place to_place, const void* from, Place from_place, size_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  if (to_place.is_host() && from_place.is_host()) {
    std::memcpy(to, from, bytes);
    return absl::OkStatus();
  }
  LODE_ASSIGN_OR_RETURN(Backend * backend, GpuBackend());
  return backend->CopyNow(to, from, bytes);
}

}  // namespace lode
