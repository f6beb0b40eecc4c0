// The special functions that the C library lacks, for the CPU and CUDA kernels.
#pragma once

#include <cmath>
#include <numbers>

#include "framework/base/host_device.h"

namespace lode::kernels {

LODE_HOST_DEVICE inline double LogGamma(double x) {
#ifdef __CUDA_ARCH__
  return lgamma(x);
#else
  int sign = 0;  // std::lgamma would write it to a global, on which threads would race.
  return lgamma_r(x, &sign);
#endif
}

// From here on, the asymptotic series below are as exact as a double.
inline constexpr double kGammaSeriesStart = 15;

LODE_HOST_DEVICE inline double DigammaOf(double x) {
  if (x == 0) return -1 / x;
  double sum = 0;
  if (x < 0) {  // By the reflection formula.
    const double fraction = x - std::round(x);
    if (fraction == 0 || std::isnan(fraction)) return NAN;
    sum = -std::numbers::pi / std::tan(std::numbers::pi * fraction);
    x = 1 - x;
  }
  while (x < kGammaSeriesStart) sum -= 1 / x++;
  const double r = 1 / (x * x);
  return sum + std::log(x) - 0.5 / x -
         r * (1. / 12 - r * (1. / 120 - r * (1. / 252 - r * (1. / 240 - r / 132))));
}

// The derivative of DigammaOf.
LODE_HOST_DEVICE inline double TrigammaOf(double x) {
  const bool reflected = x < 0;
  double z = reflected ? 1 - x : x;
  double sum = 0;
  while (z < kGammaSeriesStart) {
    sum += 1 / (z * z);
    ++z;
  }
  const double r = 1 / (z * z);
  sum +=
      r / 2 + (1 + r * (1. / 6 - r * (1. / 30 - r * (1. / 42 - r * (1. / 30 - r * 5 / 66))))) / z;
  if (!reflected) return sum;
  const double pole = std::numbers::pi / std::sin(std::numbers::pi * (x - std::round(x)));
  return pole * pole - sum;
}

// Winitzki's approximation, which is good to three digits, and then Halley's method.
LODE_HOST_DEVICE inline double InverseErf(double x) {
  const double target = std::abs(x);
  if (!(target < 1)) return target == 1 ? x * INFINITY : NAN;
  constexpr double kShape = 0.147;
  const double logarithm = std::log1p(-target * target);
  const double middle = 2 / (std::numbers::pi * kShape) + logarithm / 2;
  const double square = std::sqrt(middle * middle - logarithm / kShape) - middle;
  double y = square > 0 ? std::sqrt(square) : 0;
  for (int step = 0; step < 3; ++step) {
    // Near 1, erf has lost the digits that erfc keeps.
    const double error = target < 0.5 ? std::erf(y) - target : 1 - target - std::erfc(y);
    const double ratio = error * std::exp(y * y) / (2 * std::numbers::inv_sqrtpi);
    y -= ratio / (1 + y * ratio);
  }
  return std::copysign(y, x);
}

}  // namespace lode::kernels
