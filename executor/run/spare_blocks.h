// Host memory that a call has finished with, kept so that the next takes no page faults.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/device/memory.h"

namespace lode::internal {

struct MemoryBlock {
  Memory memory;
  size_t capacity = 0;
};

class SpareBlocks {
 public:
  // A spare block of up to twice the size, or else a new one.
  absl::StatusOr<MemoryBlock> Take(size_t bytes);
  // The block came from Take, and nothing else holds it.
  void Keep(MemoryBlock block);

 private:
  std::vector<std::vector<Memory>> by_class_;
};

}  // namespace lode::internal
