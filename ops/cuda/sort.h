// A stable sort on the GPU. It brings equal keys together in a fixed order, which lets a kernel
// scatter and sum without atomics.
#pragma once

#include <cstdint>

#include "framework/base/scratch.h"
#include "ops/cuda/context.h"

namespace lode::cuda {

// `count` pairs in device memory, by ascending key and then by ascending position.
struct SortedKeys {
  // Whether pair `i` is the first with its key.
  __device__ bool StartsRun(int64_t i) const { return i == 0 || keys[i - 1] != keys[i]; }

  const int64_t* keys;
  const int64_t* positions;  // Where each key was before the sort.
  int64_t count;
};

// Sorts `count` keys in device memory, each in [0, largest], into scratch memory. The work grows
// with the bytes of `largest`. To set some items aside, give them a key above all the others.
absl::StatusOr<SortedKeys> SortKeys(const int64_t* keys, int64_t count, int64_t largest,
                                    Scratch& scratch, Context& gpu);

// For each pair whose key is below `rows`, adds row `position` of the matrix `terms` to row `key`
// of the matrix `sums`. Both have `width` columns. The same pairs always add in the same order.
absl::Status AddRowsByKey(const SortedKeys& sorted, const float* terms, int64_t width, int64_t rows,
                          float* sums, Scratch& scratch, Context& gpu);

}  // namespace lode::cuda
