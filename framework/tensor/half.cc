#include "framework/tensor/half.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "framework/tensor/half_bits.h"

namespace lode {
namespace {

using internal::kHalfFractionBits;
using internal::kHalfInfinity;
using internal::kHalfMinExponent;
using internal::kHalfSign;

float HalfMagnitude(int bits) {
  if (bits > kHalfInfinity) return std::numeric_limits<float>::quiet_NaN();
  if (bits == kHalfInfinity) return std::numeric_limits<float>::infinity();
  const int doublings = std::max((bits >> kHalfFractionBits) - 1, 0);
  const int steps = bits - (doublings << kHalfFractionBits);
  return std::ldexp(static_cast<float>(steps), doublings + kHalfMinExponent - kHalfFractionBits);
}

}  // namespace

Float16::Float16(float value) : bits(internal::Float16Bits(value)) {}

Float16::operator float() const {
  return std::copysign(HalfMagnitude(bits & ~kHalfSign), (bits & kHalfSign) != 0 ? -1.0f : 1.0f);
}

BFloat16::BFloat16(float value) : bits(internal::BFloat16Bits(value)) {}

BFloat16::operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace lode
