// The bit patterns of the 16-bit floating types, for the host and for CUDA kernels.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "framework/base/host_device.h"

namespace lode::internal {

inline constexpr uint16_t kHalfSign = 0x8000;
inline constexpr uint16_t kHalfInfinity = 0x7c00;
inline constexpr uint16_t kHalfNaN = 0x7e00;
inline constexpr int kHalfFractionBits = 10;
inline constexpr int kHalfMinExponent = -14;

LODE_HOST_DEVICE inline uint16_t Float16Bits(float value) {
  const int sign = std::signbit(value) ? kHalfSign : 0;
  const float magnitude = std::fabs(value);
  if (std::isnan(magnitude)) return sign | kHalfNaN;
  if (magnitude >= 65520.0f) return sign | kHalfInfinity;  // Halfway past the largest finite value.
  const int exponent = magnitude < 0x1p-14f ? kHalfMinExponent : std::ilogb(magnitude);
  // The count of steps includes the hidden bit, and a carry out of it raises the exponent.
  const long steps = std::lrint(std::ldexp(magnitude, kHalfFractionBits - exponent));
  return sign | (((exponent - kHalfMinExponent) << kHalfFractionBits) + steps);
}

LODE_HOST_DEVICE inline uint16_t BFloat16Bits(float value) {
  const auto wide = std::bit_cast<uint32_t>(value);
  // Rounding could turn a NaN into an infinity, so it gets its quiet bit set instead.
  return (std::isnan(value) ? wide | 0x400000 : wide + 0x7fff + ((wide >> 16) & 1)) >> 16;
}

}  // namespace lode::internal
