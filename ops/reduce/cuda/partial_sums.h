// Many sums of many terms each, such as the gradient of a bias. Each sum is shared out among enough
// threads to fill the GPU, and their partial sums are added in a fixed order.
#pragma once

#include <algorithm>

#include "framework/base/scratch.h"
#include "ops/cuda/context.h"

namespace lode::kernels {

// `count` sums of `length` terms each.
struct Summation {
  int64_t count;
  int64_t length;
  // Whether the terms of a sum lie side by side in memory, so that a warp should share them.
  // Otherwise the same term of adjacent sums does.
  bool adjacent_terms = false;
};

// Adds up the `parts` rows of a matrix.
absl::Status AddPartialSums(const float* partial, int64_t parts, int64_t columns, float* sums,
                            cuda::Context& gpu);

// Sums each column of a dense matrix.
absl::Status SumColumnsOnGpu(const float* matrix, int64_t rows, int64_t columns, float* sums,
                             Scratch& scratch, cuda::Context& gpu);

template <int kValues, bool kByWarp, class AddTerms>
__global__ void PartialSumsKernel(int64_t count, int64_t parts, AddTerms add, float* partial) {
  constexpr int kTeam = kByWarp ? cuda::kWarpSize : 1;
  const int64_t thread = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int64_t item = thread / kTeam;
  if (item >= parts * count) return;
  const auto [part, index] = cuda::Divide(item, count);
  float sums[kValues] = {};
  add(index, part * kTeam + thread % kTeam, parts * kTeam, sums);
  LODE_UNROLL
  for (int k = 0; k < kValues; ++k) {
    if constexpr (kByWarp) sums[k] = cuda::WarpSum(sums[k]);
    if (thread % kTeam == 0) partial[item * kValues + k] = sums[k];
  }
}

// Fills `sums`, which is [count, kValues]. The device function add(index, first, step, values) adds
// the terms first, first + step and so on of one sum to its kValues floats.
template <int kValues = 1, class AddTerms>
absl::Status SumInParts(const Summation& summation, const AddTerms& add, float* sums,
                        Scratch& scratch, cuda::Context& gpu) {
  // Not a property of the GPU at hand, so that every GPU adds in the same order.
  constexpr int64_t kEnoughThreads = 128 << 10;
  constexpr int64_t kLeastTerms = 4;  // For a thread.
  constexpr int64_t kMostParts = 2048;
  const int64_t count = summation.count;
  if (count == 0) return absl::OkStatus();
  const int64_t team = summation.adjacent_terms ? cuda::kWarpSize : 1;
  const int64_t parts = std::clamp<int64_t>(
      std::min(summation.length / kLeastTerms, kEnoughThreads / count) / team, 1, kMostParts);
  float* partial = parts == 1 ? sums : scratch.Take<float>(parts * count * kValues);
  cuda::Grid grid = gpu.GridFor(parts * count * team);
  grid.blocks = cuda::DivideUp(parts * count * team, grid.threads);
  LODE_RETURN_IF_ERROR(gpu.Launch(summation.adjacent_terms
                                      ? PartialSumsKernel<kValues, true, AddTerms>
                                      : PartialSumsKernel<kValues, false, AddTerms>,
                                  grid, count, parts, add, partial));
  return parts == 1 ? absl::OkStatus() : AddPartialSums(partial, parts, count * kValues, sums, gpu);
}

}  // namespace lode::kernels
