// Host memory that a call has finished with, kept so that the next takes no page faults.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/device/memory.h"

namespace lode::internal {

struct Allocation {
  Memory memory;
  size_t capacity = 0;
};

class SpareAllocations {
 public:
  // A spare allocation of up to twice the size, or else a new one.
  absl::StatusOr<Allocation> Take(size_t bytes);
  // The allocation came from Take, and nothing else holds it.
  void Keep(Allocation allocation);

 private:
  std::vector<std::vector<Memory>> by_class_;
};

}  // namespace lode::internal
