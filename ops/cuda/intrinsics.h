// Helpers for device code. With __syncthreads, __syncwarp and __shfl_sync, they are all that
// kernels use of CUDA C++, and so all that the emulated runtime has to provide.
#pragma once

#include <cuda_runtime.h>

#include <bit>
#include <cstdint>

#ifdef __CUDACC__
#define LODE_UNROLL _Pragma("unroll")
#define LODE_PRAGMA(text) _Pragma(#text)
#define LODE_UNROLL_BY(count) LODE_PRAGMA(unroll count)
#else
#define LODE_UNROLL
#define LODE_UNROLL_BY(count)
#endif

namespace lode::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;

__host__ __device__ constexpr int64_t DivideUp(int64_t count, int64_t unit) {
  return (count + unit - 1) / unit;
}

// Whether all can be read and written as float4.
template <class... Pointers>
bool Aligned16(const Pointers*... pointers) {
  return ((reinterpret_cast<uintptr_t>(pointers) % 16 == 0) && ...);
}

struct Division {
  int64_t quotient;
  int64_t remainder;
};

// For numbers that are not negative. A GPU divides 32 bits several times faster than 64.
__device__ inline Division Divide(int64_t number, int64_t divisor) {
  const int64_t quotient = ((number | divisor) >> 32) == 0
                               ? static_cast<uint32_t>(number) / static_cast<uint32_t>(divisor)
                               : number / divisor;
  return {quotient, number - quotient * divisor};
}

// The block's Grid::shared_bytes, uninitialised and aligned to 16.
template <class T>
__device__ T* SharedMemory() {
#ifdef __CUDACC__
  extern __shared__ float4 block_shared_memory[];
  return reinterpret_cast<T*>(block_shared_memory);
#else
  return static_cast<T*>(emulator::BlockSharedMemory());
#endif
}

// All 32 lanes must call these, and all get the result.
template <class T, class Combine>
__device__ T WarpReduce(T value, Combine combine) {
  LODE_UNROLL
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

template <class T>
__device__ T WarpSum(T value) {
  return WarpReduce(value, [](T a, T b) { return a + b; });
}

// May pass over a NaN.
template <class T>
__device__ T WarpMax(T value) {
  // NOLINTNEXTLINE(misc-redundant-expression): true of a NaN.
  return WarpReduce(value, [](T a, T b) { return a > b || b != b ? a : b; });
}

// The sum over this lane and those below it. All 32 lanes must call it.
template <class T>
__device__ T WarpInclusiveSum(T value, int lane) {
  LODE_UNROLL
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const T below = __shfl_sync(kAllLanes, value, (lane - distance) & (kWarpSize - 1));
    if (lane >= distance) value += below;
  }
  return value;
}

// A bit for each lane that votes true. All 32 lanes must call it.
__device__ inline unsigned Ballot(bool vote) {
#ifdef __CUDACC__
  return __ballot_sync(kAllLanes, vote);
#else
  return WarpSum(vote ? 1U << threadIdx.x % kWarpSize : 0);
#endif
}

__device__ inline int CountBits(unsigned bits) {
#ifdef __CUDACC__
  return __popc(bits);
#else
  return std::popcount(bits);
#endif
}

}  // namespace lode::cuda
