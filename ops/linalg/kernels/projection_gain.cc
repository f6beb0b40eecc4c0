// Bounds the queries and keys of an attention from its weights, and so bounds its scores.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "ops/elementwise/kernels/optional.h"
#include "ops/linalg/args.h"
#include "ops/simd/matmul/gemm.h"

namespace lode::kernels {
namespace {

double FrobeniusNorm(const float* values, int64_t count) {
  return std::sqrt(std::inner_product(values, values + count, values, 0.0, std::plus<>(),
                                      std::multiplies<double>()));
}

// At least the largest singular value of a [rows, size] matrix. The Frobenius norm of its Gram
// matrix's n-th power is within a factor of sqrt(size) of that value's 2n-th power.
double SpectralBound(const float* matrix, int64_t rows, int64_t size, float* gram, float* square) {
  constexpr int kSquarings = 3;
  simd::GemmUnpacked({size, rows, size}, {matrix, 1, size}, {matrix, size}, gram, size);
  double bound = 1;
  for (int i = 0;; ++i) {
    const double norm = FrobeniusNorm(gram, size * size);
    // Below this the squares may have vanished, and the plain bound is tight enough.
    if (!(norm > 1e-20)) return FrobeniusNorm(matrix, rows * size);
    bound *= std::pow(norm, 0.5 / (1 << i));
    if (i == kSquarings) return bound;
    std::transform(gram, gram + size * size, gram, [&](float x) { return x / norm; });
    simd::GemmUnpacked({size, size, size}, {gram, size}, {gram, size}, square, size);
    std::swap(gram, square);
  }
}

// Unlike std::max, it keeps a NaN.
double Greater(double a, double b) { return a > b || std::isnan(a) ? a : b; }

}  // namespace

absl::Status Infer(const ProjectionGainArgs& op) {
  op.out.shape = {2};
  return absl::OkStatus();
}

absl::Status RunCpu(const ProjectionGainArgs& op) {
  const bool transposed = op.attrs.transposed;
  const int64_t rows = op.weight.shape[transposed ? 1 : 0];
  const int64_t columns = op.weight.shape[transposed ? 0 : 1];
  const int64_t size = op.attrs.head_size;
  const auto* weight = op.weight.as<float>();
  const auto* bias = ElementsOrNull<float>(op.bias);
  const auto* scale = ElementsOrNull<float>(op.scale);
  const auto* shift = ElementsOrNull<float>(op.shift);
  auto* head = op.scratch.Take<float>(rows * size);
  auto* offsets = op.scratch.Take<float>(size);
  auto* grams = op.scratch.Take<float>(2 * size * size);
  double gain = 0;
  double offset = 0;
  for (int64_t first = 0; first < columns; first += size) {
    for (int64_t c = 0; c < size; ++c) offsets[c] = bias != nullptr ? bias[first + c] : 0;
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < size; ++c) {
        const float w = weight[transposed ? (first + c) * rows + r : r * columns + first + c];
        head[r * size + c] = scale != nullptr ? scale[r] * w : w;
        if (shift != nullptr) offsets[c] += shift[r] * w;
      }
    }
    gain = Greater(gain, SpectralBound(head, rows, size, grams, grams + size * size));
    offset = Greater(offset, FrobeniusNorm(offsets, size));
  }
  // A row that has been normalised is at most sqrt(rows) long.
  if (op.attrs.normalized) offset += std::exchange(gain, 0) * std::sqrt(rows);
  op.out.as<float>()[0] = gain;
  op.out.as<float>()[1] = offset;
  return absl::OkStatus();
}

}  // namespace lode::kernels
