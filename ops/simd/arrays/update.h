// The arithmetic of optimizers, on the calling thread.
#pragma once

#include <cstdint>

namespace lode::simd {

enum class UpdateKind : uint8_t { kSgd, kMomentum, kNesterov, kAdagrad, kAdam };

// One step's numbers. ops/optimizer/kernels/update.h spells out each kind.
template <class T>
struct UpdateRule {
  UpdateKind kind = UpdateKind::kSgd;
  T beta1 = 0;  // Also the momentum.
  T beta2 = 0;
  T epsilon = 0;
  T rate = 0;
  T kept = 1;  // The share of the parameter that AdamW's decay leaves.
};

// Row i of `gradient` is for the row `rows[i]` of the others, or without `rows` for their row i.
template <class T>
struct UpdateArrays {
  const T* gradient = nullptr;
  const int64_t* rows = nullptr;
  int64_t width = 1;  // More than 1 only with `rows`.
  T* parameter = nullptr;
  T* first = nullptr;  // The moments that the kind has.
  T* second = nullptr;
  int64_t stride = width;  // From row to row of those three.
};

// For the rows [begin, end) of the gradient.
void Update(const UpdateRule<float>& rule, const UpdateArrays<float>& arrays, int64_t begin,
            int64_t end);

// Adds row i of `terms` to the row `rows[i]` of `sums`, unless that is negative.
void AddToRows(const float* terms, const int64_t* rows, int64_t count, int64_t width, float* sums);

double SumOfSquares(const float* values, int64_t count);

}  // namespace lode::simd
