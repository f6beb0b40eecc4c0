// What dropout does to each element, shared by the CPU and CUDA kernels.
#pragma once

#include <cstdint>

#include "ops/nn/args.h"

namespace lode::kernels {

// What the elements that are kept are multiplied by.
float DropoutFactor(const DropoutAttrs& attrs);

// The seed of one call in training mode.
uint64_t DropoutSeed(const DropoutArgs& op);

// Hashes the position, with SplitMix64, so that elements may be drawn in any order.
LODE_HOST_DEVICE inline bool DropoutKeeps(uint64_t seed, int64_t index, float probability) {
  constexpr uint64_t kStep = 0x9E3779B97F4A7C15;
  uint64_t bits = (seed * kStep + static_cast<uint64_t>(index) + 1) * kStep;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return static_cast<float>(bits >> 40) * 0x1p-24F >= probability;
}

}  // namespace lode::kernels
