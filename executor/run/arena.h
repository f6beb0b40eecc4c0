// Fits buffers with known lifetimes into one block of memory.
#pragma once

#include <cstddef>

#include "absl/types/span.h"

namespace lode::internal {

struct Tenant {
  size_t bytes;
  int first_step;
  int last_step;  // Inclusive.
  size_t offset = 0;
};

// Sets the offsets so that tenants that live at the same time do not overlap, and returns the size
// of the arena. The largest go first, each into the tightest gap. None may be of no bytes.
size_t AssignOffsets(absl::Span<Tenant> tenants);

}  // namespace lode::internal
