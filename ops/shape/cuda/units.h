// Kernels that only move bytes do so in the widest units that the addresses allow.
#pragma once

#include <cstdint>

#include "absl/status/status.h"

namespace lode::kernels {

struct alignas(16) SixteenBytes {
  uint64_t halves[2];
};

// Calls visit(T{}) with the widest type whose size divides `bits`, a union of sizes and addresses.
template <class Visitor>
absl::Status VisitWidest(uint64_t bits, Visitor&& visit) {
  if (bits % 16 == 0) return visit(SixteenBytes{});
  if (bits % 8 == 0) return visit(uint64_t{});
  if (bits % 4 == 0) return visit(uint32_t{});
  return bits % 2 == 0 ? visit(uint16_t{}) : visit(uint8_t{});
}

}  // namespace lode::kernels
