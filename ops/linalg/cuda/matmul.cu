#include <algorithm>
#include <utility>

#include "ops/elementwise/cuda/epilogue.h"
#include "ops/elementwise/kernels/optional.h"
#include "ops/linalg/kernels/linear.h"
#include "ops/linalg/kernels/matmul.h"

namespace lode::kernels {
namespace {

cuda::Matrix<const float> BlasMatrix(const float* data, int64_t columns, int64_t row_stride,
                                     int64_t column_stride, int64_t batch_stride) {
  const bool by_rows = column_stride == 1 && row_stride >= columns;
  return {data, by_rows ? row_stride : column_stride, batch_stride, !by_rows};
}

// cuBLAS takes one batch axis. It gets the longest, once for each position along the others.
absl::Status MultiplyOnGpu(MatmulLayout layout, const Operand& x, const Operand& y, Operand& out,
                           float scale, cuda::Context& gpu) {
  if (out.numel() == 0) return absl::OkStatus();
  auto* longest = std::max_element(layout.batch, layout.batch + layout.batch_rank,
                                   [](const auto& a, const auto& b) { return a.size < b.size; });
  const auto [batch, strides] = std::exchange(*longest, {});
  const MatmulLayout::Steps& rows = layout.row_strides;
  const MatmulLayout::Steps& columns = layout.column_strides;
  for (int64_t i = 0; i < layout.products / batch; ++i) {
    const MatmulLayout::Steps at = layout.At(i);
    LODE_RETURN_IF_ERROR(
        gpu.Multiply({.rows = layout.m,
                      .columns = layout.n,
                      .depth = layout.k,
                      .a = BlasMatrix(x.as<float>() + at.x, layout.k, rows.x, columns.x, strides.x),
                      .b = BlasMatrix(y.as<float>() + at.y, layout.n, rows.y, columns.y, strides.y),
                      .out = {out.as<float>() + at.out, rows.out, strides.out},
                      .batch = batch,
                      .scale = scale}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunCuda(const MatmulArgs& op, cuda::Context& gpu) {
  return MultiplyOnGpu(MatmulLayout(op), op.x, op.y, op.out, 1, gpu);
}

absl::Status RunCuda(const StridedMatmulArgs& op, cuda::Context& gpu) {
  return MultiplyOnGpu(MatmulLayout(op), op.x, op.y, op.out, op.attrs.scale, gpu);
}

absl::Status RunCuda(const LinearArgs& op, cuda::Context& gpu) {
  const LinearProduct product(op);
  const int64_t columns = product.sizes.n;
  float* out = op.out.as<float>();
  float* sums = op.out.shape == product.shape ? out : op.scratch.Take<float>(product.shape.numel());
  LODE_RETURN_IF_ERROR(
      gpu.Multiply({.rows = product.sizes.m,
                    .columns = columns,
                    .depth = product.sizes.k,
                    .a = {op.x.as<float>(), product.sizes.k},
                    .b = {op.weight.as<float>(), op.weight.shape[1], 0, op.attrs.transposed},
                    .out = {sums, columns}}));

  const GpuEpilogue epilogue = {.bias = ElementsOrNull<float>(op.bias),
                                .activation = op.attrs.activation,
                                .scale = {nullptr, op.attrs.scale},
                                .shift = {nullptr, op.attrs.shift},
                                .residual = ElementsOrNull<float>(op.residual),
                                .residual_last = op.attrs.residual_last};
  if (op.residual == nullptr || op.residual->shape == product.shape) {
    return ApplyEpilogue(epilogue, out, op.out.numel(), columns, gpu);
  }
  return ApplyEpilogue(epilogue, sums, {product.shape, op.residual->shape}, columns, out, gpu);
}

}  // namespace lode::kernels
