// The functors of the losses that pair each prediction with a label, and of cos_sim, shared by the
// CPU and CUDA kernels. A loss's operator() gives its Derivatives.
#pragma once

#include <cmath>

#include "ops/elementwise/kernels/optional.h"
#include "ops/elementwise/kernels/pair_gradients.h"
#include "ops/nn/args.h"
#include "ops/reduce/kernels/lines.h"

namespace lode::kernels {

struct SigmoidLoss {
  template <class T>
  LODE_HOST_DEVICE T Loss(T x, T label) const {
    if (label == static_cast<T>(ignore_index)) return 0;
    // The first two terms often cancel.
    return (Maximum<T>(x, 0) - x * label + LogOnePlusExp(-std::abs(x))) / Divisor<T>();
  }

  template <class T>
  LODE_HOST_DEVICE Derivatives<T> operator()(T x, T label) const {
    if (label == static_cast<T>(ignore_index)) return {0, 0};
    return {(Logistic(x) - label) / Divisor<T>(), -x / Divisor<T>()};
  }

  template <class T>
  LODE_HOST_DEVICE T Divisor() const {
    return counted != nullptr ? *counted : 1;
  }

  int64_t ignore_index;
  const int64_t* counted;  // With `normalize`, how many labels are not ignored.
};

struct PaddedLogLoss {
  template <class T>
  LODE_HOST_DEVICE T Loss(T p, T label) const {
    return -label * std::log(p + epsilon) - (1 - label) * std::log(1 - p + epsilon);
  }

  template <class T>
  LODE_HOST_DEVICE Derivatives<T> operator()(T p, T label) const {
    const T yes = p + epsilon;
    const T no = 1 - p + epsilon;
    return {(1 - label) / no - label / yes, std::log(no) - std::log(yes)};
  }

  float epsilon;
};

// Its bounds are Paddle's, and keep a certain mistake's cost and gradient finite.
struct BoundedLogLoss {
  template <class T>
  LODE_HOST_DEVICE static T Log(T p) {
    return Maximum<T>(std::log(p), -100);
  }

  template <class T>
  LODE_HOST_DEVICE T Loss(T p, T label) const {
    return (label - 1) * Log(1 - p) - label * Log(p);
  }

  template <class T>
  LODE_HOST_DEVICE Derivatives<T> operator()(T p, T label) const {
    return {(p - label) / Maximum<T>(p * (1 - p), 1e-12), Log(1 - p) - Log(p)};
  }
};

inline PairGradients GradientsOf(const SigmoidCrossEntropyWithLogitsBackwardArgs& op) {
  return PairGradients::OfEqualShapes(op.x, op.label, op.d_out, op.d_x, op.d_label, op.scratch);
}

inline PairGradients GradientsOf(const LogLossBackwardArgs& op) {
  return PairGradients::OfEqualShapes(op.predicted, op.labels, op.d_loss, op.d_predicted,
                                      op.d_labels, op.scratch);
}

inline PairGradients GradientsOf(const BceLossBackwardArgs& op) {
  return PairGradients::OfEqualShapes(op.x, op.label, op.d_out, op.d_x, op.d_label, op.scratch);
}

// Writes the results for one row of X, of Y or of both.
template <class T>
struct CosineOf {
  explicit CosineOf(const CosSimArgs& op)
      : x_rows(op.x.rows()),
        y_rows(op.y.rows()),
        width(op.x.row_size()),
        x(op.x.as<T>()),
        y(op.y.as<T>()),
        out(op.out.as<T>()),
        x_norms(ElementsOrNull<T>(op.x_norm)),
        y_norms(ElementsOrNull<T>(op.y_norm)) {}

  int64_t rows() const { return Maximum(x_rows, y_rows); }

  template <class Members, class Total = typename Members::Total>
  LODE_HOST_DEVICE void operator()(int64_t row, const Members& team) const {
    const auto dot = [&](const T* a, const T* b) {
      Total sum = 0;
      for (int64_t i = team.member; i < width; i += team.size) sum += Total{a[i]} * b[i];
      return team.Sum(sum);
    };
    const T* right = y + (y_rows == 1 ? 0 : row * width);
    const Total y_norm = std::sqrt(dot(right, right));
    if (team.member == 0 && y_norms != nullptr && row < y_rows) y_norms[row] = y_norm;
    if (row >= x_rows) return;
    const T* left = x + row * width;
    const Total x_norm = std::sqrt(dot(left, left));
    const Total product = dot(left, right);
    if (team.member != 0) return;
    out[row] = product / (x_norm * y_norm);
    if (x_norms != nullptr) x_norms[row] = x_norm;
  }

  int64_t x_rows;
  int64_t y_rows;
  int64_t width;
  const T* x;
  const T* y;
  T* out;
  T* x_norms;
  T* y_norms;
};

}  // namespace lode::kernels
