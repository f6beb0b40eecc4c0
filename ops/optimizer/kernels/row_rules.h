// Row-wise Adagrad and FTRL, for one row of a fixed or a keyed table.
#pragma once

#include <cmath>
#include <cstdint>

#include "framework/op/operand.h"

namespace lode::kernels {

template <class T>
T RateIn(const Operand& rate) {
  return static_cast<T>(rate.dtype == DType::kFloat32 ? *rate.as<float>() : *rate.as<double>());
}

// `moment` sums the mean square of the row's gradient.
template <class T>
void ApplyRowwiseAdagrad(T rate, T epsilon, const T* gradient, int64_t width, T* row, T& moment) {
  T squares = 0;
  for (int64_t i = 0; i < width; ++i) squares += gradient[i] * gradient[i];
  if (squares == 0) return;
  moment += squares / static_cast<T>(width);
  const T step = rate / (std::sqrt(moment) + epsilon);
  for (int64_t i = 0; i < width; ++i) row[i] -= step * gradient[i];
}

// FTRL-Proximal, with the terms that Paddle's op has.
template <class T>
struct FtrlRule {
  // The weights follow from the two sums alone, so one whose gradient is zero is left as it is.
  // Otherwise it would lose its first value before it had been trained at all.
  void Apply(const T* gradient, int64_t width, T* row, T* squared, T* linear) const {
    for (int64_t i = 0; i < width && rate != 0; ++i) {
      const T sum = squared[i] + gradient[i] * gradient[i];
      if (gradient[i] == 0 || sum == 0) continue;
      const T scale = Scale(sum);
      linear[i] += gradient[i] - (scale - Scale(squared[i])) / rate * row[i];
      squared[i] = sum;
      row[i] = std::fabs(linear[i]) <= l1
                   ? 0
                   : (std::copysign(l1, linear[i]) - linear[i]) / (scale / rate + 2 * l2);
    }
  }

  T Scale(T sum) const { return lr_power == T{-0.5} ? std::sqrt(sum) : std::pow(sum, -lr_power); }

  T rate;
  T l1;
  T l2;
  T lr_power;
};

}  // namespace lode::kernels
