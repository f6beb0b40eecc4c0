// Gives each row of a reduction as many threads as suit its length.
#pragma once

#include "ops/cuda/context.h"
#include "ops/elementwise/kernels/scalar.h"

namespace lode::kernels {

// The threads that share a row: one, a warp or a block. All of them must make the same calls.
struct Team {
  using Total = float;

  // Joins the members' values, and gives each of them the result.
  template <class T, class Join>
  __device__ T Reduce(T value, Join join) const {
    if (size == 1) return value;
    value = cuda::WarpReduce(value, join);
    if (size == cuda::kWarpSize) return value;
    T* by_warp = cuda::SharedMemory<T>();
    if (member % cuda::kWarpSize == 0) by_warp[member / cuda::kWarpSize] = value;
    __syncthreads();
    value = by_warp[0];
    for (int warp = 1; warp < size / cuda::kWarpSize; ++warp) value = join(value, by_warp[warp]);
    __syncthreads();
    return value;
  }

  __device__ float Sum(float value) const {
    return Reduce(value, [](float a, float b) { return a + b; });
  }
  __device__ float Product(float value) const {
    return Reduce(value, [](float a, float b) { return a * b; });
  }
  __device__ float Max(float value) const {
    return Reduce(value, [](float a, float b) { return Maximum(a, b); });
  }

  int member;
  int size;
};

template <class Body>
__global__ void ForEachRowKernel(int64_t rows, int team_size, Body body) {
  const int teams = blockDim.x / team_size;
  const Team team = {static_cast<int>(threadIdx.x % team_size), team_size};
  for (int64_t row = int64_t{blockIdx.x} * teams + threadIdx.x / team_size; row < rows;
       row += int64_t{gridDim.x} * teams) {
    body(row, team);
  }
}

// Calls body(row, team) for rows of `length` elements that lie `stride` apart.
template <class Body>
absl::Status ForEachRow(cuda::Context& gpu, int64_t rows, int64_t length, int64_t stride,
                        const Body& body) {
  // Rows that are interleaved are best read by a thread each, if there are enough to fill the GPU.
  const bool alone = length <= 8 || (stride > 1 && rows >= 4096);
  const int team_size = alone ? 1 : length <= 512 ? cuda::kWarpSize : cuda::kBlockThreads;
  const cuda::Grid grid = team_size < cuda::kBlockThreads
                              ? gpu.GridFor(rows * team_size)
                              : cuda::Grid{gpu.BlocksFor(rows, 1), cuda::kBlockThreads,
                                           cuda::kBlockThreads / cuda::kWarpSize * sizeof(int64_t)};
  return gpu.Launch(ForEachRowKernel<Body>, grid, rows, team_size, body);
}

}  // namespace lode::kernels
