// The normaliser of a softmax, for the plain kernels of the ops that take one.
#pragma once

#include <cmath>
#include <cstdint>

#include "ops/math/scalar.h"

namespace lode::kernels {

// Of `count` values that lie `stride` apart. The maximum is subtracted, so nothing overflows.
template <class T>
class SoftmaxOf {
 public:
  SoftmaxOf(const T* x, int64_t count, int64_t stride) {
    for (int64_t i = 0; i < count; ++i) most_ = Maximum<double>(most_, x[i * stride]);
    double sum = 0;
    for (int64_t i = 0; i < count; ++i) sum += std::exp(x[i * stride] - most_);
    log_sum_ = std::log(sum);
  }

  T Log(T x) const { return static_cast<T>(x - most_ - log_sum_); }
  T operator()(T x) const { return static_cast<T>(std::exp(x - most_ - log_sum_)); }

 private:
  double most_ = -INFINITY;
  double log_sum_;
};

}  // namespace lode::kernels
