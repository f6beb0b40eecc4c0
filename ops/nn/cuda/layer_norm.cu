#include <cmath>

#include "ops/elementwise/kernels/optional.h"
#include "ops/nn/kernels/layer_norm.h"
#include "ops/reduce/cuda/team.h"

namespace lode::kernels {

absl::Status RunCuda(const LayerNormArgs& op, cuda::Context& gpu) {
  const NormalizedRows matrix(op);
  const int64_t columns = matrix.columns;
  const float epsilon = op.attrs.epsilon;
  const float* all = op.x.as<float>();
  const float* scale = ElementsOrNull<float>(op.scale);
  const float* bias = ElementsOrNull<float>(op.bias);
  float* y = op.y.as<float>();
  float* means = ElementsOrNull<float>(op.mean);
  float* variances = ElementsOrNull<float>(op.variance);
  return ForEachRow(gpu, matrix.rows, columns, 1, [=] __device__(int64_t row, const Team& team) {
    const float* x = all + row * columns;
    // Measuring from the first element keeps the differences of nearly equal ones exact.
    const float pivot = columns > 0 ? x[0] : 0;
    float sum = 0;
    for (int64_t i = team.member; i < columns; i += team.size) sum += x[i] - pivot;
    const float mean = team.Sum(sum) / columns;
    float squares = 0;
    for (int64_t i = team.member; i < columns; i += team.size) {
      squares += Square(x[i] - pivot - mean);
    }
    const float variance = team.Sum(squares) / columns;
    const float factor = 1 / std::sqrt(variance + epsilon);
    for (int64_t i = team.member; i < columns; i += team.size) {
      y[row * columns + i] =
          (x[i] - pivot - mean) * factor * (scale ? scale[i] : 1) + (bias ? bias[i] : 0);
    }
    if (team.member == 0 && means != nullptr) means[row] = pivot + mean;
    if (team.member == 0 && variances != nullptr) variances[row] = variance;
  });
}

absl::Status RunCuda(const LayerNormBackwardArgs& op, cuda::Context& gpu) {
  const LayerNormChain<float> chain(op);
  const auto by_row = [=] __device__(int64_t row, const Team& team) { chain.Row(row, team); };
  LODE_RETURN_IF_ERROR(ForEachRow(gpu, chain.rows(), chain.columns(), 1, by_row));
  if (op.d_scale == nullptr && op.d_bias == nullptr) return absl::OkStatus();
  const auto by_column = [=] __device__(int64_t column, const Team& team) {
    chain.Column(column, team);
  };
  return ForEachRow(gpu, chain.columns(), chain.rows(), chain.columns(), by_column);
}

}  // namespace lode::kernels
