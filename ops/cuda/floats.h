// A few consecutive floats that a thread loads or stores with one instruction.
#pragma once

#include "ops/cuda/intrinsics.h"

namespace lode::cuda {

// A kernel is written once for kLanes, and runs with 4 where sizes and addresses allow, or else 1.
template <int kLanes>
struct alignas(kLanes * sizeof(float)) Floats {
  __device__ static Floats Load(const float* from) {
    return *reinterpret_cast<const Floats*>(from);
  }
  __device__ static Floats Repeat(float value) {
    Floats floats;
    LODE_UNROLL
    for (int i = 0; i < kLanes; ++i) floats[i] = value;
    return floats;
  }
  __device__ void Store(float* to) const { *reinterpret_cast<Floats*>(to) = *this; }

  __device__ float& operator[](int lane) { return lanes[lane]; }
  __device__ float operator[](int lane) const { return lanes[lane]; }

  __device__ Floats& operator+=(Floats other) {
    LODE_UNROLL
    for (int i = 0; i < kLanes; ++i) lanes[i] += other[i];
    return *this;
  }
  __device__ friend Floats operator+(Floats a, Floats b) { return a += b; }
  __device__ friend Floats operator*(Floats a, float factor) {
    LODE_UNROLL
    for (int i = 0; i < kLanes; ++i) a[i] *= factor;
    return a;
  }

  float lanes[kLanes];
};

}  // namespace lode::cuda
