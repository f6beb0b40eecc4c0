// The matrix that layer_norm works on, and its gradients, for the CPU and CUDA kernels.
#pragma once

#include <cmath>
#include <cstdint>

#include "ops/elementwise/kernels/optional.h"
#include "ops/elementwise/kernels/scalar.h"
#include "ops/nn/args.h"
#include "ops/reduce/kernels/lines.h"

namespace lode::kernels {

struct NormalizedRows {
  NormalizedRows(const Operand& x, const LayerNormAttrs& attrs, bool statistics)
      : axis(WrapAxis(attrs.begin_norm_axis, x.rank())),
        rows(x.shape.Product(0, axis)),
        columns(x.shape.Product(axis, x.rank())) {
    // Any number of rows may be empty, and then only their statistics are work.
    if (columns == 0 && !statistics) rows = 0;
  }
  explicit NormalizedRows(const LayerNormArgs& op)
      : NormalizedRows(op.x, op.attrs, op.mean != nullptr || op.variance != nullptr) {}

  AxisSplit Lines() const { return {{rows, columns}, 1}; }

  int axis;
  int64_t rows;
  int64_t columns;
};

// To be called for each row, and then for each column.
template <class T>
struct LayerNormChain {
  explicit LayerNormChain(const LayerNormBackwardArgs& op)
      : by_row(NormalizedRows(op.x, op.attrs, /*statistics=*/false).Lines()),
        epsilon(op.attrs.epsilon),
        x(op.x.as<T>()),
        scale(ElementsOrNull<T>(op.scale)),
        d_y(op.d_y.as<T>()),
        d_mean(ElementsOrNull<T>(op.d_mean)),
        d_variance(ElementsOrNull<T>(op.d_variance)),
        d_x(ElementsOrNull<T>(op.d_x)),
        d_scale(ElementsOrNull<T>(op.d_scale)),
        d_bias(ElementsOrNull<T>(op.d_bias)),
        means(op.scratch.Take<T>(rows())),
        factors(op.scratch.Take<T>(rows())) {}

  LODE_HOST_DEVICE int64_t rows() const { return by_row.outer; }
  LODE_HOST_DEVICE int64_t columns() const { return by_row.size; }

  // Measuring from a row's first element keeps the differences of nearly equal ones exact.
  template <class Total>
  LODE_HOST_DEVICE Total FromFirst(int64_t row, int64_t at) const {
    return Total{x[at]} - x[row * columns()];
  }

  template <class Members, class Total = typename Members::Total>
  LODE_HOST_DEVICE void Row(int64_t row, const Members& team) const {
    const auto average = [&](const auto& term) {
      return SumOnLine(by_row, row, team, term) / columns();
    };
    const Total mean = average([&](int64_t at) { return FromFirst<Total>(row, at); });
    const auto deviation = [&](int64_t at) { return FromFirst<Total>(row, at) - mean; };
    const Total factor =
        1 / std::sqrt(average([&](int64_t at) { return Square(deviation(at)); }) + epsilon);
    if (team.member == 0) {
      means[row] = mean;
      factors[row] = factor;
    }
    if (d_x == nullptr) return;
    const auto d_deviation = [&](int64_t at) {
      return factor * d_y[at] * (scale != nullptr ? scale[at - row * columns()] : 1);
    };
    // What the mean and the variance pass on to each element, and to each unit of its deviation.
    Total level = -average(d_deviation);
    Total tilt =
        -factor * factor * average([&](int64_t at) { return d_deviation(at) * deviation(at); });
    if (d_mean != nullptr) level += d_mean[row] / columns();
    if (d_variance != nullptr) tilt += 2 * d_variance[row] / columns();
    ForEachOnLine(by_row, row, team,
                  [&](int64_t at) { d_x[at] = d_deviation(at) + level + tilt * deviation(at); });
  }

  template <class Members, class Total = typename Members::Total>
  LODE_HOST_DEVICE void Column(int64_t column, const Members& team) const {
    Total weighted = 0;
    Total sum = 0;
    for (int64_t row = team.member; row < rows(); row += team.size) {
      const int64_t at = row * columns() + column;
      weighted += d_y[at] * (FromFirst<Total>(row, at) - means[row]) * factors[row];
      sum += d_y[at];
    }
    weighted = team.Sum(weighted);
    sum = team.Sum(sum);
    if (team.member == 0 && d_scale != nullptr) d_scale[column] = weighted;
    if (team.member == 0 && d_bias != nullptr) d_bias[column] = sum;
  }

  AxisSplit by_row;
  float epsilon;
  const T* x;
  const T* scale;
  const T* d_y;
  const T* d_mean;
  const T* d_variance;
  T* d_x;
  T* d_scale;
  T* d_bias;
  T* means;  // From each row's first element.
  T* factors;
};

}  // namespace lode::kernels
