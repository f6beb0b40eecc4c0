// What the plain and CUDA normalisations share.
#pragma once

#include <cmath>

#include "ops/elementwise/kernels/optional.h"
#include "ops/vision/kernels/images.h"

namespace lode::kernels {

// Of one channel's parameters and statistics, or where to put those of all.
template <class T>
struct NormGradients {
  template <class Pointer>
  LODE_HOST_DEVICE void AddTo(const NormGradients<Pointer>& wanted, int64_t channel) const {
    if (wanted.scale != nullptr) wanted.scale[channel] += scale;
    if (wanted.bias != nullptr) wanted.bias[channel] += bias;
    if (wanted.mean != nullptr) wanted.mean[channel] += mean;
    if (wanted.variance != nullptr) wanted.variance[channel] += variance;
  }

  T scale = {};
  T bias = {};
  T mean = {};
  T variance = {};
};

// The learnt part of a normalisation. Either array may be null.
template <class T>
struct Rescaling {
  template <class Args>
  static Rescaling Of(const Args& op) {
    return {ElementsOrNull<const T>(op.scale), ElementsOrNull<const T>(op.bias), op.attrs.epsilon};
  }
  template <class Args>
  static Rescaling WithoutBias(const Args& op) {
    return {ElementsOrNull<const T>(op.scale), nullptr, op.attrs.epsilon};
  }

  LODE_HOST_DEVICE T Factor(int64_t channel, T variance) const {
    return (scale != nullptr ? scale[channel] : 1) / std::sqrt(variance + epsilon);
  }
  LODE_HOST_DEVICE T Term(int64_t channel) const { return bias != nullptr ? bias[channel] : 0; }

  // From the sums of the result's gradient, and of its products with x - mean.
  template <class Real>
  LODE_HOST_DEVICE NormGradients<Real> GradientsOf(int64_t channel, Real variance, Real sum,
                                                   Real products) const {
    const Real inverse = 1 / std::sqrt(variance + epsilon);
    const Real factor = scale != nullptr ? scale[channel] * inverse : inverse;
    return {products * inverse, sum, -sum * factor, -products * factor * inverse * inverse / 2};
  }

  const T* scale;
  const T* bias;
  T epsilon;
};

// Whether it normalises by Mean and Variance, and not by the statistics of the batch.
bool UsesStoredStatistics(const BatchNormAttrs& attrs);

// Whether the result is X. As in Paddle, a lone value is not normalised by its own statistics.
bool PassesThrough(const BatchNormAttrs& attrs, const Images& images);

// MeanOut and VarianceOut, which start as copies of Mean and Variance. Either may be null.
template <class T>
struct RunningStatistics {
  static RunningStatistics Of(const BatchNormArgs& op) {
    return {ElementsOrNull<T>(op.mean_out), ElementsOrNull<T>(op.variance_out), op.attrs.momentum};
  }

  LODE_HOST_DEVICE void Update(int64_t c, T mean, T variance) const {
    if (means != nullptr) means[c] = means[c] * momentum + mean * (1 - momentum);
    if (variances != nullptr) variances[c] = variances[c] * momentum + variance * (1 - momentum);
  }

  T* means = nullptr;
  T* variances = nullptr;
  T momentum = 0;
};

template <class T>
NormGradients<T*> WantedNormGradients(const BatchNormBackwardArgs& op) {
  const bool stored = UsesStoredStatistics(op.attrs);
  return {ElementsOrNull<T>(op.d_scale), ElementsOrNull<T>(op.d_bias),
          stored ? ElementsOrNull<T>(op.d_mean) : nullptr,
          stored ? ElementsOrNull<T>(op.d_variance) : nullptr};
}

}  // namespace lode::kernels
