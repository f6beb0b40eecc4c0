// Public API: the two 16-bit floating types. They are for storage; arithmetic is done in float.
#pragma once

#include <cstdint>

namespace lode {

// Conversions from float round to the nearest value, and ties to the even one.
struct Float16 {
  Float16() = default;
  explicit Float16(float value);
  operator float() const;  // NOLINT(google-explicit-constructor): widening loses nothing.

  uint16_t bits;
};

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  operator float() const;  // NOLINT(google-explicit-constructor): widening loses nothing.

  uint16_t bits;
};

}  // namespace lode
