// The parts of the SplitMix64 generator, with which random ops hash a seed and a position.
#pragma once

#include <cstdint>

#include "framework/base/host_device.h"

namespace lode::kernels {

inline constexpr uint64_t kSplitMixStep = 0x9E3779B97F4A7C15;

LODE_HOST_DEVICE inline uint64_t SplitMix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

}  // namespace lode::kernels
