#include "framework/device/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "framework/base/sanitizers.h"
#include "framework/base/status.h"
#include "framework/device/backend.h"
#include "framework/device/memory_use.h"
#include "framework/device/pinned_pool.h"

namespace lode {
namespace {

// Advises the system about the whole pages in a block. A refusal does no harm.
void AdviseOnPages(void* block, size_t bytes, size_t page, int advice) {
  if (std::align(page, page, block, bytes) != nullptr) madvise(block, bytes / page * page, advice);
}

// The byte before a block says how far into its allocation it starts.
std::byte* AllocationOf(void* block) {
  auto* start = static_cast<std::byte*>(block);
  return start - std::to_integer<size_t>(start[-1]);
}

void FreeBlock(void* block, Place /*cpu*/) { std::free(AllocationOf(block)); }

void FreeBlockAndPages(void* block, Place /*cpu*/) {
  constexpr size_t kLargestPage = 64 << 10;
  void* allocation = AllocationOf(block);
  AdviseOnPages(allocation, malloc_usable_size(allocation), kLargestPage, MADV_DONTNEED);
  std::free(allocation);
}

absl::StatusOr<Memory> AllocateOnCpu(size_t bytes, void (*free)(void*, Place) = FreeBlock) {
  LODE_RETURN_IF_ERROR(internal::CheckBudget(bytes));
  // Not aligned_alloc: in glibc the room that such a block leaves is too small for its like, so
  // requests of one size make the heap grow to several times what they use.
  auto* allocation =
      static_cast<std::byte*>(std::malloc(std::min(bytes, SIZE_MAX / 2) + kMemoryAlignment));
  if (allocation == nullptr) {
    return Error(absl::StatusCode::kResourceExhausted, "out of host memory for ", bytes,
                 " bytes; use a smaller batch");
  }
  const size_t skipped =
      kMemoryAlignment - reinterpret_cast<uintptr_t>(allocation) % kMemoryAlignment;
  std::byte* block = allocation + skipped;
  block[-1] = static_cast<std::byte>(skipped);
  internal::Poison(block + bytes, kMemoryAlignment - skipped);
  // Huge pages spare a large block most of its page faults and TLB misses, but many systems give
  // them only on request.
  constexpr size_t kHugePage = 2 << 20;
  AdviseOnPages(block, bytes, kHugePage, MADV_HUGEPAGE);
  return internal::CountedMemory(block, bytes, CPUPlace(), free);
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

absl::StatusOr<Memory> internal::AllocateWorkingMemory(size_t bytes) {
  return AllocateOnCpu(bytes, FreeBlockAndPages);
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
