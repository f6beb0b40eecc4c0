// Memory on any place.
#pragma once

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "framework/device/place.h"

namespace lode {

// Shared ownership of some bytes.
struct Memory {
  std::shared_ptr<std::byte> bytes;
  Place place;
};

inline constexpr size_t kMemoryAlignment = 64;

constexpr size_t RoundUp(size_t bytes, size_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

// Uninitialised, aligned to kMemoryAlignment, and not null even for no bytes.
absl::StatusOr<Memory> Allocate(Place place, size_t bytes);

enum class WhenPoolIsFull { kWait, kFallBack };

// Pinned memory if it can be had; else, after one warning, ordinary host memory.
absl::StatusOr<Memory> AllocatePinnedOrPlain(size_t bytes, WhenPoolIsFull when_full);

// Copies between any two places, and returns when the bytes have arrived.
absl::Status CopyBytes(void* to, Place to_place, const void* from, Place from_place, size_t bytes);

}  // namespace lode
