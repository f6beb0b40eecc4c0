#include "framework/device/host_scratch.h"

#include <utility>

#include "framework/base/sanitizers.h"
#include "framework/device/memory_use.h"

namespace lode::internal {
namespace {

// Carries the allocator's error through a kernel.
struct ScratchRefused : std::bad_alloc {
  explicit ScratchRefused(absl::Status why) : status(std::move(why)) {}
  absl::Status status;
};

}  // namespace

Scratch MakeHostScratch() {
  return Scratch([](size_t bytes) {
    absl::StatusOr<Memory> memory = AllocateWorkingMemory(bytes);
    if (!memory.ok()) throw ScratchRefused(memory.status());
    Poison(memory->bytes.get(), bytes);
    return std::move(memory->bytes);
  });
}

absl::Status OutOfWorkingSpace(const std::bad_alloc& thrown) {
  if (const auto* refused = dynamic_cast<const ScratchRefused*>(&thrown)) return refused->status;
  return absl::ResourceExhaustedError(
      "out of memory for a kernel's working space; use a smaller batch");
}

}  // namespace lode::internal
