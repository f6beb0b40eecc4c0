#include "ops/simd/matmul/repeated_rows.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace lode::simd {

void MultiplyDistinctRows(const TiledProduct& product) {
  // A shorter run saves less than the partial tiles on either side of it cost.
  constexpr int64_t kLeastRun = 8;
  // With fewer weights, comparing and copying a row takes about as long as multiplying it.
  constexpr int64_t kLeastWeights = 2048;
  const Epilogue& epilogue = product.epilogue;
  if (product.depth * product.columns < kLeastWeights || product.a_step != 1 ||
      epilogue.residual != nullptr || epilogue.accumulate || epilogue.grid != nullptr) {
    return Multiply(product);
  }
  const auto same = [&](int64_t row, int64_t other) {
    return std::memcmp(product.a + row * product.a_stride, product.a + other * product.a_stride,
                       product.depth * sizeof(float)) == 0;
  };
  int64_t done = 0;
  const auto multiply_until = [&](int64_t end) {
    TiledProduct part = product;
    part.KeepRows(done, end);
    Multiply(part);
  };
  // Only one row in kLeastRun is looked at, so an image with no runs pays almost nothing.
  for (int64_t row = 0; row + kLeastRun <= product.rows; row += kLeastRun) {
    int64_t end = row + 1;
    while (end < product.rows && same(row, end)) ++end;
    if (end == row + 1) continue;
    int64_t first = row;
    while (first > done && same(row, first - 1)) --first;
    if (end - first < kLeastRun) continue;
    multiply_until(first + 1);
    const float* result = product.c + first * product.c_stride;
    for (int64_t copy = first + 1; copy < end; ++copy)
      std::copy_n(result, product.columns, product.c + copy * product.c_stride);
    done = end;
    row = end - kLeastRun;
  }
  if (done < product.rows) multiply_until(product.rows);
}

}  // namespace lode::simd
