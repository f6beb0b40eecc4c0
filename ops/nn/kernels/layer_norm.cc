#include "ops/nn/kernels/layer_norm.h"

#include <cmath>

#include "ops/elementwise/kernels/optional.h"
#include "ops/nn/gradients.h"
#include "ops/simd/arrays/elementwise.h"
#include "ops/simd/arrays/gradients.h"

namespace lode::kernels {

absl::Status Infer(const LayerNormArgs& op) {
  LODE_RETURN_IF_ERROR(CheckAxis(op.attrs.begin_norm_axis, op.x.rank()).status());
  const NormalizedRows matrix(op);
  for (const auto& [slot, weight] : {std::pair("Scale", op.scale), std::pair("Bias", op.bias)}) {
    LODE_REQUIRE(weight == nullptr || Compatible(weight->numel(), matrix.columns), slot,
                 " has shape ", weight->shape, ", but X of shape ", op.x.shape, " has ",
                 matrix.columns, " elements from axis ", matrix.axis, " on");
  }
  op.y.ShapeLike(op.x);
  for (Operand* statistic : {op.mean, op.variance}) {
    if (statistic != nullptr) statistic->shape = op.x.shape.Slice(0, matrix.axis);
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const LayerNormArgs& op) {
  const NormalizedRows matrix(op);
  const int64_t columns = matrix.columns;
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const T* scale = ElementsOrNull<T>(op.scale);
    const T* bias = ElementsOrNull<T>(op.bias);
    for (int64_t row = 0; row < matrix.rows; ++row) {
      const T* x = op.x.as<T>() + row * columns;
      double mean = 0;
      for (int64_t i = 0; i < columns; ++i) mean += x[i];
      mean /= columns;
      double variance = 0;
      for (int64_t i = 0; i < columns; ++i) variance += (x[i] - mean) * (x[i] - mean);
      variance /= columns;
      const double factor = 1 / std::sqrt(variance + op.attrs.epsilon);
      for (int64_t i = 0; i < columns; ++i) {
        op.y.as<T>()[row * columns + i] =
            (x[i] - mean) * factor * (scale ? scale[i] : 1) + (bias ? bias[i] : 0);
      }
      if (op.mean != nullptr) op.mean->as<T>()[row] = mean;
      if (op.variance != nullptr) op.variance->as<T>()[row] = variance;
    }
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const LayerNormArgs& op) {
  const NormalizedRows matrix(op);
  simd::LayerNorm(op.x.as<float>(), op.y.as<float>(), matrix.rows, matrix.columns,
                  {.epsilon = op.attrs.epsilon,
                   .scale = ElementsOrNull<float>(op.scale),
                   .shift = ElementsOrNull<float>(op.bias),
                   .means = ElementsOrNull<float>(op.mean),
                   .variances = ElementsOrNull<float>(op.variance)});
  return absl::OkStatus();
}

absl::Status RunCpu(const LayerNormBackwardArgs& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const LayerNormChain<T> chain(op);
    for (int64_t row = 0; row < chain.rows(); ++row) chain.Row(row, Alone{});
    if (op.d_scale == nullptr && op.d_bias == nullptr) return;
    for (int64_t column = 0; column < chain.columns(); ++column) chain.Column(column, Alone{});
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const LayerNormBackwardArgs& op) {
  if (op.d_mean != nullptr || op.d_variance != nullptr) return RunCpu(op);
  const NormalizedRows matrix(op.x, op.attrs, /*statistics=*/false);
  simd::LayerNormGradient(op.x.as<float>(), ElementsOrNull<float>(op.scale), op.d_y.as<float>(),
                          matrix.rows, matrix.columns, op.attrs.epsilon,
                          {ElementsOrNull<float>(op.d_x), ElementsOrNull<float>(op.d_scale),
                           ElementsOrNull<float>(op.d_bias)});
  return absl::OkStatus();
}

}  // namespace lode::kernels
