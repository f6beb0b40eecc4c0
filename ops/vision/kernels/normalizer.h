// Batch, group and instance norm on the CPU, and their gradients.
#pragma once

#include "ops/simd/arrays/channel_moments.h"
#include "ops/vision/kernels/norm.h"

namespace lode::kernels {

// Works on a span of images that share their statistics: the batch, or each image in turn. The
// span is not empty. Where no gradient is to be found, `d_y` is null.
template <class T>
class Normalizer {
 public:
  // With `tuned`, float32 images whose channels are adjacent take the vector kernels.
  Normalizer(const Images& span, const Rescaling<T>& rescaling, bool tuned, Scratch& scratch);

  // One of these two comes first, and settles the statistics.
  void Measure(const T* x, const T* d_y, int64_t groups);
  void Assume(const T* means, const T* variances, const T* x, const T* d_y);

  double mean(int64_t channel) const { return map_.centres[channel]; }
  double variance(int64_t channel) const { return variances_[channel]; }
  NormGradients<double> GradientsOf(int64_t channel) const;

  void Normalize(const T* x, T* y);
  void PassGradient(const T* x, const T* d_y, T* d_x);

 private:
  void SumMoments(const T* x, const T* d_y, int64_t pixels);
  void Map(const T* x, const T* d_y, T* out) const;
  double& Sum(int moment, int64_t channel) const {
    return sums_[moment * span_.channels + channel];
  }

  Images span_;
  int64_t pixels_;
  Rescaling<T> rescaling_;
  int64_t group_size_ = 0;  // Of the channels that were measured together, if any were.
  simd::CentredMap<T> map_;
  double* variances_;
  double* sums_;         // As simd::SumMoments has them, about the centres of `map_`.
  float* partial_sums_;  // Null unless the vector kernels serve.
};

}  // namespace lode::kernels
