// Conversions between element types that are defined for every value.
#pragma once

#include <limits>
#include <type_traits>

#include "framework/base/host_device.h"
#include "framework/op/operand.h"

namespace lode {

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// As static_cast, but a float that is NaN or beyond an integer's range gives the lowest int32 or
// int64, narrowed further if need be, as x86 and so Paddle do.
template <class To, class From, std::enable_if_t<!kIsHalf<To> && !kIsHalf<From>, int> = 0>
LODE_HOST_DEVICE To ConvertTo(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Wide = std::conditional_t<sizeof(To) == 8, int64_t, int32_t>;
    constexpr Wide kLowest = sizeof(To) == 8 ? INT64_MIN : INT32_MIN;
    const bool fits = value >= static_cast<From>(kLowest) && value < -static_cast<From>(kLowest);
    return static_cast<To>(fits ? static_cast<Wide>(value) : kLowest);
  } else {
    return static_cast<To>(value);
  }
}

// The 16-bit floats convert on the host only, so nvcc must not take this for device code.
template <class To, class From, std::enable_if_t<kIsHalf<To> || kIsHalf<From>, int> = 0>
To ConvertTo(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsHalf<To>) {
    return To(static_cast<float>(value));
  } else {
    return ConvertTo<To>(static_cast<float>(value));
  }
}

// Element `i` of a host operand of any dtype.
template <class To>
To ElementAs(const Operand& operand, int64_t i) {
  return VisitDType(operand.dtype, [&]<class T>(T) { return ConvertTo<To>(operand.as<T>()[i]); });
}

}  // namespace lode
