#include "ops/nn/kernels/data_norm_cvm.h"

#include <algorithm>

namespace lode::kernels {

absl::Status Infer(const DataNormArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, 2));
  const Shape row = {op.x.shape[1]};
  LODE_RETURN_IF_ERROR(CheckShape("BatchSize", op.batch_size, row));
  LODE_RETURN_IF_ERROR(CheckShape("BatchSum", op.batch_sum, row));
  LODE_RETURN_IF_ERROR(CheckShape("BatchSquareSum", op.batch_square_sum, row));
  if (op.attrs.enable_scale_and_shift) {
    LODE_REQUIRE(op.scale_w != nullptr && op.bias != nullptr,
                 "enable_scale_and_shift needs the inputs scale_w and bias");
    LODE_RETURN_IF_ERROR(CheckShape("scale_w", *op.scale_w, row));
    LODE_RETURN_IF_ERROR(CheckShape("bias", *op.bias, row));
  }
  LODE_REQUIRE(op.attrs.slot_dim <= 0 || !Known(row[0]) || row[0] % op.attrs.slot_dim == 0,
               "slot_dim is ", op.attrs.slot_dim, ", but must divide the ", row[0],
               " columns of X");
  op.y.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const DataNormArgs& op) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const int64_t columns = op.x.shape[1];
  const int64_t run = op.attrs.slot_dim > 0 ? op.attrs.slot_dim : columns;
  const bool affine = op.attrs.enable_scale_and_shift;
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    T* means = op.scratch.Take<T>(columns);
    T* factors = op.scratch.Take<T>(columns);
    const auto statistics = ColumnStatistics<T>::Of(op);
    for (int64_t i = 0; i < columns; ++i) {
      means[i] = statistics.Mean(i);
      factors[i] = statistics.Factor(i);
    }
    for (int64_t row = 0; row < op.x.rows(); ++row) {
      const T* x = op.x.as<T>() + row * columns;
      T* y = op.y.as<T>() + row * columns;
      for (int64_t first = 0; first < columns; first += run) {
        const bool absent = statistics.InAbsentSlot(x, first);
        for (int64_t i = first; i < first + run; ++i) {
          y[i] = absent ? 0 : (x[i] - means[i]) * factors[i] + (affine ? op.bias->as<T>()[i] : 0);
        }
      }
    }
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const DataNormBackwardArgs& op) {
  const int64_t columns = op.x.shape[1];
  const bool affine = op.attrs.enable_scale_and_shift;
  for (Operand* unused : {op.d_scale_w, op.d_bias}) {
    if (!affine && unused != nullptr)
      std::fill_n(unused->as<std::byte>(), unused->byte_size(), std::byte{0});
  }
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const auto gradients = StatisticsGradients<T>::Of(op);
    for (int64_t i = 0; i < columns; ++i) {
      const auto mean = gradients.of.template Mean<double>(i);
      const auto factor = gradients.of.template Factor<double>(i);
      double d_shift = 0;
      double d_factor = 0;
      for (int64_t row = 0; row < op.x.rows(); ++row) {
        const T* x = op.x.as<T>() + row * columns;
        const T d_y = gradients.of.InAbsentSlot(x, i) ? 0 : op.d_y.as<T>()[row * columns + i];
        if (op.d_x != nullptr) op.d_x->as<T>()[row * columns + i] = d_y * factor;
        d_shift += d_y;
        d_factor += d_y * (x[i] - mean);
      }
      gradients.Set(i, d_shift, d_factor);
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const CvmArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, 2));
  const int64_t columns = op.x.shape[1];
  LODE_REQUIRE(!Known(columns) || columns >= 2, "X has shape ", op.x.shape,
               ", but each row must start with the shows and the clicks");
  op.y.ShapeLike(op.x);
  if (!op.attrs.use_cvm && Known(columns)) op.y.shape[1] -= 2;
  return absl::OkStatus();
}

absl::Status RunCpu(const CvmArgs& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    T* y = op.y.as<T>();
    for (int64_t row = 0; row < op.x.rows(); ++row) {
      const T* x = op.x.as<T>() + row * op.x.shape[1];
      for (int64_t i = 0; op.attrs.use_cvm && i < 2; ++i) *y++ = LogOfCounts(x, i);
      y = std::copy(x + 2, x + op.x.shape[1], y);
    }
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const CvmBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  const int64_t columns = op.x.shape[1];
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    for (int64_t row = 0; row < op.x.rows(); ++row) {
      const T* x = op.x.as<T>() + row * columns;
      const T* d_y = op.d_y.as<T>() + row * op.d_y.shape[1];
      T* d_x = op.d_x->as<T>() + row * columns;
      for (int64_t i = 0; i < 2; ++i) d_x[i] = op.attrs.use_cvm ? GradientOfCounts(x, d_y, i) : 0;
      std::copy_n(op.attrs.use_cvm ? d_y + 2 : d_y, columns - 2, d_x + 2);
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
