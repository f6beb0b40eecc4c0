#include "framework/tensor/half.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace lode {
namespace {

constexpr uint16_t kHalfSign = 0x8000;
constexpr uint16_t kHalfInfinity = 0x7c00;
constexpr uint16_t kHalfNaN = 0x7e00;
constexpr int kHalfFractionBits = 10;
constexpr int kHalfMinExponent = -14;

uint16_t HalfMagnitudeBits(float magnitude) {
  if (std::isnan(magnitude)) return kHalfNaN;
  if (magnitude >= 65520.0f) return kHalfInfinity;  // Halfway past the largest finite value.
  const int exponent = std::max(std::ilogb(magnitude), kHalfMinExponent);
  // The count of steps includes the hidden bit, and a carry out of it raises the exponent.
  const long steps = std::lrint(std::ldexp(magnitude, kHalfFractionBits - exponent));
  return static_cast<uint16_t>(((exponent - kHalfMinExponent) << kHalfFractionBits) + steps);
}

float HalfMagnitude(int bits) {
  if (bits > kHalfInfinity) return std::numeric_limits<float>::quiet_NaN();
  if (bits == kHalfInfinity) return std::numeric_limits<float>::infinity();
  const int doublings = std::max((bits >> kHalfFractionBits) - 1, 0);
  const int steps = bits - (doublings << kHalfFractionBits);
  return std::ldexp(static_cast<float>(steps), doublings + kHalfMinExponent - kHalfFractionBits);
}

}  // namespace

Float16::Float16(float value)
    : bits((std::signbit(value) ? kHalfSign : 0) | HalfMagnitudeBits(std::fabs(value))) {}

Float16::operator float() const {
  return std::copysign(HalfMagnitude(bits & ~kHalfSign), (bits & kHalfSign) != 0 ? -1.0f : 1.0f);
}

BFloat16::BFloat16(float value) {
  const auto wide = std::bit_cast<uint32_t>(value);
  // Rounding could turn a NaN into an infinity, so it gets its quiet bit set instead.
  bits = (std::isnan(value) ? wide | 0x400000 : wide + 0x7fff + ((wide >> 16) & 1)) >> 16;
}

BFloat16::operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace lode
