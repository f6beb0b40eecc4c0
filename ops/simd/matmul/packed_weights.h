// Weights that have been laid out for the vector kernels of this CPU.
#pragma once

#include <cstdint>
#include <new>

#include "framework/op/precision.h"

namespace lode::simd {

// A header, which the panels follow in the same memory. That is a tensor of bytes, so no op can
// take it for floats, and the weights themselves say how they are to be multiplied.
struct PackedWeights {
  static constexpr int64_t kHeaderBytes = 64;  // The panels keep the alignment of the tensor.

  // Of the header and `words` 32-bit words of panels.
  static constexpr int64_t ByteSize(int64_t words) { return kHeaderBytes + 4 * words; }
  static PackedWeights& Create(void* storage, Precision precision) {
    return *new (storage) PackedWeights{precision};
  }
  static const PackedWeights& At(const void* storage) {
    return *static_cast<const PackedWeights*>(storage);
  }

  // Each word holds one float32, two bfloat16 or four int8.
  float* panels() { return reinterpret_cast<float*>(this) + kHeaderBytes / 4; }
  const float* panels() const { return reinterpret_cast<const float*>(this) + kHeaderBytes / 4; }

  Precision precision;
  bool finite = false;  // Known to hold no infinity or NaN, so that zero operands may be skipped.
};

}  // namespace lode::simd
