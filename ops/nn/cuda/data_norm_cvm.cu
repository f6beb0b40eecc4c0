#include "ops/nn/kernels/data_norm_cvm.h"

#include "ops/elementwise/cuda/optional.h"
#include "ops/reduce/cuda/partial_sums.h"

namespace lode::kernels {

absl::Status RunCuda(const DataNormArgs& op, cuda::Context& gpu) {
  const auto statistics = ColumnStatistics<float>::Of(op);
  const int64_t columns = op.x.shape[1];
  const auto* x = op.x.as<float>();
  const float* biases = op.attrs.enable_scale_and_shift ? op.bias->as<float>() : nullptr;
  auto* y = op.y.as<float>();
  return gpu.ForEach(op.x.numel(), [=] __device__(int64_t i) {
    const int64_t c = cuda::Divide(i, columns).remainder;
    const float bias = biases != nullptr ? biases[c] : 0;
    y[i] = statistics.InAbsentSlot(x + i - c, c)
               ? 0
               : (x[i] - statistics.Mean(c)) * statistics.Factor(c) + bias;
  });
}

absl::Status RunCuda(const DataNormBackwardArgs& op, cuda::Context& gpu) {
  if (!op.attrs.enable_scale_and_shift) {
    LODE_RETURN_IF_ERROR(ZeroIfWanted({op.d_scale_w, op.d_bias}, gpu));
  }
  const auto gradients = StatisticsGradients<float>::Of(op);
  const int64_t rows = op.x.rows();
  const int64_t columns = op.x.shape[1];
  const auto* x = op.x.as<float>();
  const auto* d_y = op.d_y.as<float>();
  auto* d_x = ElementsOrNull<float>(op.d_x);
  // Each element is a term of just one sum, so its own gradient is written on the way.
  const auto add = [=] __device__(int64_t c, int64_t first, int64_t step, float* sums) {
    const float mean = gradients.of.Mean(c);
    const float factor = gradients.of.Factor(c);
    for (int64_t row = first; row < rows; row += step) {
      const int64_t i = row * columns + c;
      const float gradient = gradients.of.InAbsentSlot(x + i - c, c) ? 0 : d_y[i];
      if (d_x != nullptr) d_x[i] = gradient * factor;
      sums[0] += gradient;
      sums[1] += gradient * (x[i] - mean);
    }
  };
  auto* sums = op.scratch.Take<float>(2 * columns);
  LODE_RETURN_IF_ERROR(SumInParts<2>({columns, rows}, add, sums, op.scratch, gpu));
  return gpu.ForEach(columns,
                     [=] __device__(int64_t c) { gradients.Set(c, sums[2 * c], sums[2 * c + 1]); });
}

absl::Status RunCuda(const CvmArgs& op, cuda::Context& gpu) {
  const int64_t columns = op.x.shape[1];
  const int64_t kept = op.y.shape[1];
  const auto* x = op.x.as<float>();
  auto* y = op.y.as<float>();
  return gpu.ForEach(op.y.numel(), [=] __device__(int64_t i) {
    const auto [row, place] = cuda::Divide(i, kept);
    const int64_t column = place + columns - kept;
    y[i] = column < 2 ? LogOfCounts(x + row * columns, column) : x[row * columns + column];
  });
}

absl::Status RunCuda(const CvmBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr) return absl::OkStatus();
  const int64_t columns = op.x.shape[1];
  const int64_t kept = op.d_y.shape[1];
  const auto* x = op.x.as<float>();
  const auto* d_y = op.d_y.as<float>();
  auto* d_x = op.d_x->as<float>();
  return gpu.ForEach(op.x.numel(), [=] __device__(int64_t i) {
    const auto [row, column] = cuda::Divide(i, columns);
    if (column >= 2) {
      d_x[i] = d_y[row * kept + column - (columns - kept)];
    } else {
      d_x[i] = kept == columns ? GradientOfCounts(x + row * columns, d_y + row * kept, column) : 0;
    }
  });
}

}  // namespace lode::kernels
