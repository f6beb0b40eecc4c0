#include "ops/vision/kernels/normalizer.h"

#include <algorithm>

#include "framework/base/parallel.h"

namespace lode::kernels {
namespace {

// So many pixels are summed as floats. It also keeps the order of sums the same for any threads.
constexpr int64_t kPixelsPerSum = 1024;

constexpr int64_t CountSums(int64_t pixels) { return (pixels + kPixelsPerSum - 1) / kPixelsPerSum; }

}  // namespace

template <class T>
Normalizer<T>::Normalizer(const Images& span, const Rescaling<T>& rescaling, bool tuned,
                          Scratch& scratch)
    : span_(span),
      pixels_(span.batch * span.pixels()),
      rescaling_(rescaling),
      map_{scratch.Take<T>(span.channels), scratch.Take<T>(span.channels),
           scratch.Take<T>(span.channels), scratch.Take<T>(span.channels)},
      variances_(scratch.Take<double>(span.channels)),
      sums_(scratch.Take<double>(simd::kMoments * span.channels)),
      partial_sums_(tuned && span.channel_stride() == 1
                        ? scratch.Take<float>(CountSums(pixels_) * simd::kMoments * span.channels)
                        : nullptr) {}

template <class T>
void Normalizer<T>::Measure(const T* x, const T* d_y, int64_t groups) {
  group_size_ = span_.channels / groups;
  // Squares about a rough mean lose nothing to cancellation, and need no sweep of their own.
  const int64_t sample = partial_sums_ != nullptr ? std::min<int64_t>(pixels_, 256) : pixels_;
  std::fill_n(map_.centres, span_.channels, T{0});
  SumMoments(x, nullptr, sample);
  for (int64_t c = 0; c < span_.channels; ++c) map_.centres[c] = Sum(0, c) / sample;
  SumMoments(x, d_y, pixels_);
  for (int64_t first = 0; first < span_.channels; first += group_size_) {
    const int64_t end = first + group_size_;
    double mean = 0;
    for (int64_t c = first; c < end; ++c) mean += map_.centres[c] + Sum(0, c) / pixels_;
    mean /= group_size_;
    double squares = 0;
    for (int64_t c = first; c < end; ++c) {
      const double shift = mean - map_.centres[c];
      squares += Sum(1, c) - shift * (2 * Sum(0, c) - shift * pixels_);
      Sum(3, c) -= shift * Sum(2, c);
      map_.centres[c] = mean;
    }
    std::fill_n(variances_ + first, group_size_, std::max(squares / (pixels_ * group_size_), 0.0));
  }
}

template <class T>
void Normalizer<T>::Assume(const T* means, const T* variances, const T* x, const T* d_y) {
  std::copy_n(means, span_.channels, map_.centres);
  std::copy_n(variances, span_.channels, variances_);
  if (d_y != nullptr) SumMoments(x, d_y, pixels_);
}

template <class T>
NormGradients<double> Normalizer<T>::GradientsOf(int64_t c) const {
  return rescaling_.GradientsOf(c, variances_[c], Sum(2, c), Sum(3, c));
}

template <class T>
void Normalizer<T>::Normalize(const T* x, T* y) {
  for (int64_t c = 0; c < span_.channels; ++c) {
    map_.of_x[c] = rescaling_.Factor(c, variances_[c]);
    map_.terms[c] = rescaling_.Term(c);
  }
  Map(x, nullptr, y);
}

template <class T>
void Normalizer<T>::PassGradient(const T* x, const T* d_y, T* d_x) {
  const int64_t size = std::max<int64_t>(group_size_, 1);
  for (int64_t first = 0; first < span_.channels; first += size) {
    // Statistics that were measured pass their gradients on to the elements that they came from.
    double d_mean = 0;
    double d_variance = 0;
    for (int64_t c = first; c < first + group_size_; ++c) {
      const NormGradients<double> gradients = GradientsOf(c);
      d_mean += gradients.mean;
      d_variance += gradients.variance;
    }
    for (int64_t c = first; c < first + size; ++c) {
      map_.of_g[c] = rescaling_.Factor(c, variances_[c]);
      map_.of_x[c] = 2 * d_variance / (pixels_ * size);
      map_.terms[c] = d_mean / (pixels_ * size);
    }
  }
  Map(x, d_y, d_x);
}

// Only the vector kernels take fewer than all the pixels.
template <class T>
void Normalizer<T>::SumMoments(const T* x, const T* d_y, int64_t pixels) {
  const int64_t channels = span_.channels;
  const int64_t size = simd::kMoments * channels;
  std::fill_n(sums_, size, 0.0);
  if constexpr (std::is_same_v<T, float>) {
    if (partial_sums_ != nullptr) {
      ParallelRanges(CountSums(pixels), kPixelsPerSum * size, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t at = i * kPixelsPerSum * channels;
          simd::SumMoments(x + at, d_y != nullptr ? d_y + at : nullptr, map_.centres,
                           std::min(kPixelsPerSum, pixels - i * kPixelsPerSum), channels,
                           partial_sums_ + i * size);
        }
      });
      for (int64_t i = 0; i < CountSums(pixels); ++i) {
        for (int64_t k = 0; k < size; ++k) sums_[k] += partial_sums_[i * size + k];
      }
      return;
    }
  }
  span_.ForEach([&](const Position& p, int64_t i) {
    const double d = double{x[i]} - map_.centres[p.channel];
    Sum(0, p.channel) += d;
    Sum(1, p.channel) += d * d;
    if (d_y == nullptr) return;
    Sum(2, p.channel) += d_y[i];
    Sum(3, p.channel) += d_y[i] * d;
  });
}

template <class T>
void Normalizer<T>::Map(const T* x, const T* d_y, T* out) const {
  if constexpr (std::is_same_v<T, float>) {
    if (partial_sums_ != nullptr) {
      return ParallelRanges(pixels_, 4 * span_.channels, [&](int64_t begin, int64_t end) {
        const int64_t at = begin * span_.channels;
        simd::MapChannels(x + at, d_y != nullptr ? d_y + at : nullptr, map_, end - begin,
                          span_.channels, out + at);
      });
    }
  }
  span_.ForEach([&](const Position& p, int64_t i) {
    const T result =
        (x[i] - map_.centres[p.channel]) * map_.of_x[p.channel] + map_.terms[p.channel];
    out[i] = d_y != nullptr ? result + d_y[i] * map_.of_g[p.channel] : result;
  });
}

template class Normalizer<float>;
template class Normalizer<double>;

}  // namespace lode::kernels
