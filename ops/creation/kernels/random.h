// Random values as a function of a seed and a position, shared by the CPU and CUDA kernels.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "ops/creation/args.h"
#include "ops/creation/kernels/split_mix.h"

namespace lode::kernels {

class RandomSource {
 public:
  explicit RandomSource(const RandomAttrs& attrs);

  template <class T>
  LODE_HOST_DEVICE T At(int64_t position) const {
    uint64_t state = SplitMix(key_ + kSplitMixStep * position);
    if (kind_ == RandomKind::kUniformRandom) {
      const auto value = static_cast<T>(min_ + (max_ - min_) * NextUniform(state));
      return static_cast<T>(value == max_ ? min_ : value);  // Rounding may reach the open end.
    }
    double normal = NextNormal(state);
    while (kind_ == RandomKind::kTruncatedGaussianRandom && std::fabs(normal) > 2) {
      normal = NextNormal(state);
    }
    return static_cast<T>(mean_ + deviation_ * normal);
  }

  static uint64_t NextSeed(uint64_t seed) { return SplitMix(seed + kSplitMixStep); }

 private:
  LODE_HOST_DEVICE static double NextUniform(uint64_t& state) {
    state += kSplitMixStep;
    return static_cast<double>(SplitMix(state) >> 11) * 0x1p-53;
  }

  // The Box-Muller transform.
  LODE_HOST_DEVICE static double NextNormal(uint64_t& state) {
    const double radius = std::sqrt(-2 * std::log(1 - NextUniform(state)));
    return radius * std::cos(2 * std::numbers::pi * NextUniform(state));
  }

  uint64_t key_;
  double min_;
  double max_;
  double mean_;
  double deviation_;
  RandomKind kind_;
};

class RandomIntegers {
 public:
  explicit RandomIntegers(int64_t seed);

  // One of the `count` integers from `low` on. The bias is at most `count` in 2^64.
  LODE_HOST_DEVICE int64_t At(int64_t position, int64_t low, uint64_t count) const {
    return static_cast<int64_t>(low + SplitMix(key_ + kSplitMixStep * position) % count);
  }

 private:
  uint64_t key_;
};

}  // namespace lode::kernels
