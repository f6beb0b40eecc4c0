// Public API: how much memory Lode holds, in tensors, prepared weights and plans' working memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "framework/device/memory.h"

namespace lode {

// Of the whole process. GetPinnedPoolStats counts pinned memory.
struct MemoryStats {
  size_t host_bytes = 0;
  size_t gpu_bytes = 0;          // On all GPUs together.
  int64_t host_allocations = 0;  // So far, freed or not.
};

MemoryStats GetMemoryStats();

namespace internal {

// The host memory that one run may take.
struct MemoryBudget {
  size_t limit = SIZE_MAX;
  size_t taken = 0;
};

// While it lives, what this thread allocates and frees on the CPU counts against a budget.
class ScopedBudget {
 public:
  explicit ScopedBudget(MemoryBudget* budget);  // Null for none.
  ~ScopedBudget();
  ScopedBudget(const ScopedBudget&) = delete;
  ScopedBudget& operator=(const ScopedBudget&) = delete;

 private:
  MemoryBudget* previous_;
};

// The machine's memory, or the limit of the process's control group if that is less.
size_t MachineMemory();
// What a run, or a model's weights, may take unless the user says otherwise.
inline size_t DefaultMemoryLimit() { return MachineMemory() / 10 * 9; }

// Hands back to the system what the C library keeps of freed memory.
void ReturnFreedMemory();

// As Allocate on the CPU, for an arena or other working memory, which is freed only when it has
// been outgrown. Nothing of its size is wanted then, so its pages go straight back to the system.
absl::StatusOr<Memory> AllocateWorkingMemory(size_t bytes);

// For Allocate.
absl::Status CheckBudget(size_t bytes);
// Counts a block until its last holder drops it, and then frees it with `free`.
Memory CountedMemory(void* block, size_t bytes, Place place, void (*free)(void*, Place));

// Whether Allocate made it on the CPU or a GPU. Other memory, such as a mapping, may be read-only.
bool IsOwnMemory(const Memory& memory);
// How many bytes Allocate was asked for, or 0 for other memory.
size_t OwnCapacity(const Memory& memory);

}  // namespace internal
}  // namespace lode
