// Which numbers each dtype takes, whether they come from JSON or from an array of another dtype.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace lode::cli {

// False if T cannot hold it. Floats may be rounded, but not to infinity.
template <class T, class Number>
bool StoreNumber(Number number, T& to) {
  if constexpr (std::is_same_v<Number, bool>) {
    if constexpr (std::is_same_v<T, bool>) to = number;
    return std::is_same_v<T, bool>;
  } else if constexpr (!std::is_integral_v<T>) {
    const auto real = static_cast<double>(number);
    to = static_cast<T>(static_cast<std::conditional_t<sizeof(T) == 8, double, float>>(real));
    return std::isfinite(static_cast<double>(to)) || !std::isfinite(real);
  } else if constexpr (std::is_integral_v<Number>) {
    to = static_cast<T>(number);  // NOLINT(bugprone-signed-char-misuse): an int8 is a number.
    return std::cmp_equal(static_cast<int64_t>(to), number);
  } else {
    // Past this a float may be a rounded integer, and so another id than was meant.
    constexpr double kLastExact = 0x1p53;
    const auto real = static_cast<double>(number);
    return std::abs(real) <= kLastExact && std::trunc(real) == real &&
           StoreNumber(static_cast<int64_t>(real), to);
  }
}

}  // namespace lode::cli
