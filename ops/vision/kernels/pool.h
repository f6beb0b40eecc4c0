// Pooling's windows, and its value at one position, for the CPU and CUDA kernels.
#pragma once

#include <cmath>

#include "ops/vision/kernels/images.h"
#include "ops/vision/kernels/slide.h"

namespace lode::kernels {

struct PoolAxis {
  struct Window {
    int64_t begin;
    int64_t end;
    int64_t divisor;
  };

  LODE_HOST_DEVICE Window At(int64_t i) const {
    if (adaptive) {
      const int64_t begin = i * inputs / outputs;
      const int64_t end = ((i + 1) * inputs + outputs - 1) / outputs;
      return {begin, end, end - begin};
    }
    const auto at_most = [](int64_t a, int64_t b) { return a < b ? a : b; };
    const int64_t first = i * slide.stride - slide.before;
    // Paddle takes the padding at the near end for that at the far end too.
    const int64_t last = at_most(first + slide.size, inputs + slide.before);
    const int64_t begin = first < 0 ? 0 : at_most(first, inputs);
    const int64_t end = last < begin ? begin : at_most(last, inputs);
    return {begin, end, exclusive ? end - begin : last - first};
  }

  Slide slide;
  int64_t inputs;
  int64_t outputs;
  bool adaptive;
  bool exclusive;
};

struct Pooling {
  static absl::StatusOr<Pooling> Of(const Pool2dArgs& op) { return Of(op.x, op.attrs); }
  static absl::StatusOr<Pooling> Of(const Operand& x, const Pool2dAttrs& a);

  template <class T>
  LODE_HOST_DEVICE T Combine(T a, T b) const {
    if (!maximum) return a + b;
    return b > a || std::isnan(b) ? b : a;
  }

  // Combines every `step`-th row of the window at `p`, from row `first` on.
  template <class T>
  LODE_HOST_DEVICE T Reduce(const T* x, const Position& p, int64_t first = 0,
                            int64_t step = 1) const {
    const PoolAxis::Window r = rows.At(p.y);
    const PoolAxis::Window c = columns.At(p.x);
    T result = maximum ? static_cast<T>(-INFINITY) : 0;
    for (int64_t y = r.begin + first; y < r.end; y += step) {
      const T* line = x + in.At({p.image, p.channel, y, 0});
      T partial = maximum ? result : 0;  // Short sums lose less precision.
      for (int64_t i = c.begin; i < c.end; ++i) {
        partial = Combine(partial, line[i * in.pixel_stride()]);
      }
      result = Combine(result, partial);
    }
    return result;
  }

  template <class T>
  LODE_HOST_DEVICE T Finish(T reduced, const Position& p) const {
    if (maximum) return reduced;
    return reduced / (static_cast<T>(rows.At(p.y).divisor) * columns.At(p.x).divisor);
  }

  Images in;
  Images out;
  PoolAxis rows;
  PoolAxis columns;
  bool maximum;
};

}  // namespace lode::kernels
