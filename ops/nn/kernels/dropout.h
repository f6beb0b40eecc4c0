// What dropout does to each element, shared by the CPU and CUDA kernels.
#pragma once

#include <cstdint>

#include "ops/creation/kernels/split_mix.h"
#include "ops/nn/args.h"

namespace lode::kernels {

// What the elements that are kept are multiplied by.
float DropoutFactor(const DropoutAttrs& attrs);

// The seed of one call in training mode.
uint64_t DropoutSeed(const DropoutArgs& op);

// Hashes the position, so that elements may be drawn in any order.
LODE_HOST_DEVICE inline uint64_t DropoutBits(uint64_t seed, int64_t index) {
  return SplitMix((seed * kSplitMixStep + static_cast<uint64_t>(index) + 1) * kSplitMixStep);
}

LODE_HOST_DEVICE inline bool DropoutKeeps(uint64_t seed, int64_t index, float probability) {
  return static_cast<float>(DropoutBits(seed, index) >> 40) * 0x1p-24F >= probability;
}

// The seed whose draws are those of `seed` from position `skipped` on.
inline uint64_t DropoutSeedAfter(uint64_t seed, int64_t skipped) {
  constexpr uint64_t kInverseStep = 0xF1DE83E19937733D;
  static_assert(kInverseStep * kSplitMixStep == 1);
  return seed + static_cast<uint64_t>(skipped) * kInverseStep;
}

}  // namespace lode::kernels
