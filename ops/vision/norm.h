// What the plain and CUDA normalisations share.
#pragma once

#include <cmath>

#include "ops/math/optional.h"
#include "ops/vision/images.h"

namespace lode::kernels {

// The learnt part of a normalisation. Either array may be null.
template <class T>
struct Rescaling {
  template <class Args>
  static Rescaling Of(const Args& op) {
    return {ElementsOrNull<const T>(op.scale), ElementsOrNull<const T>(op.bias), op.attrs.epsilon};
  }

  LODE_HOST_DEVICE T Factor(int64_t channel, T variance) const {
    return (scale != nullptr ? scale[channel] : 1) / std::sqrt(variance + epsilon);
  }
  LODE_HOST_DEVICE T Term(int64_t channel) const { return bias != nullptr ? bias[channel] : 0; }

  const T* scale;
  const T* bias;
  T epsilon;
};

// Whether it normalises by Mean and Variance, and not by the statistics of the batch.
bool UsesStoredStatistics(const BatchNormAttrs& attrs);

}  // namespace lode::kernels
