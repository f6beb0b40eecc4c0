// The feature transforms of click models, for the CPU and CUDA kernels.
#pragma once

#include <cmath>

#include "ops/elementwise/kernels/optional.h"
#include "ops/nn/args.h"

namespace lode::kernels {

template <class T>
struct ColumnStatistics {
  // Of data_norm or its backward op.
  template <class Args>
  static ColumnStatistics Of(const Args& op) {
    return {op.batch_size.template as<T>(), op.batch_sum.template as<T>(),
            op.batch_square_sum.template as<T>(),
            op.attrs.enable_scale_and_shift ? op.scale_w->template as<T>() : nullptr,
            op.attrs.slot_dim};
  }

  template <class Real = T>
  LODE_HOST_DEVICE Real Mean(int64_t i) const {
    return Real{sums[i]} / sizes[i];
  }
  template <class Real = T>
  LODE_HOST_DEVICE Real Unit(int64_t i) const {
    return std::sqrt(Real{sizes[i]} / squares[i]);
  }
  template <class Real = T>
  LODE_HOST_DEVICE Real Factor(int64_t i) const {
    return Unit<Real>(i) * (scales != nullptr ? scales[i] : 1);
  }

  // Whether an element belongs to a feature, which is `slot_dim` columns wide, that has no shows.
  LODE_HOST_DEVICE bool InAbsentSlot(const T* row, int64_t column) const {
    constexpr double kNoShows = 1e-7;
    return slot_dim > 0 && std::abs(row[column - column % slot_dim]) < kNoShows;
  }

  const T* sizes;
  const T* sums;
  const T* squares;
  const T* scales;  // May be null.
  int64_t slot_dim;
};

// Any of the gradients may be null.
template <class T>
struct StatisticsGradients {
  static StatisticsGradients Of(const DataNormBackwardArgs& op) {
    const bool affine = op.attrs.enable_scale_and_shift;
    return {ColumnStatistics<T>::Of(op),
            ElementsOrNull<T>(op.d_batch_size),
            ElementsOrNull<T>(op.d_batch_sum),
            ElementsOrNull<T>(op.d_batch_square_sum),
            affine ? ElementsOrNull<T>(op.d_scale_w) : nullptr,
            affine ? ElementsOrNull<T>(op.d_bias) : nullptr};
  }

  // From a column's sums of the result's gradient, and of its products with x - mean.
  LODE_HOST_DEVICE void Set(int64_t i, double d_shift, double d_factor) const {
    const auto mean = of.template Mean<double>(i);
    const auto factor = of.template Factor<double>(i);
    if (sizes != nullptr) sizes[i] = (d_shift * mean + d_factor / 2) * factor / of.sizes[i];
    if (sums != nullptr) sums[i] = -d_shift * factor / of.sizes[i];
    if (squares != nullptr) squares[i] = -d_factor * factor / (2 * of.squares[i]);
    if (scales != nullptr) scales[i] = d_factor * of.template Unit<double>(i);
    if (biases != nullptr) biases[i] = d_shift;
  }

  ColumnStatistics<T> of;
  T* sizes;
  T* sums;
  T* squares;
  T* scales;
  T* biases;
};

// Column 0 or 1 of a row of cvm's result with `use_cvm`, and of its input's gradient.
template <class T>
LODE_HOST_DEVICE T LogOfCounts(const T* x, int64_t column) {
  return column == 0 ? std::log1p(x[0]) : std::log1p(x[1]) - std::log1p(x[0]);
}
template <class T>
LODE_HOST_DEVICE T GradientOfCounts(const T* x, const T* d_y, int64_t column) {
  return (column == 0 ? d_y[0] - d_y[1] : d_y[1]) / (1 + x[column]);
}

}  // namespace lode::kernels
