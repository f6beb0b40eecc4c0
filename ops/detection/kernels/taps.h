// Reading an image between its pixels, with zeros beyond its edges.
#pragma once

#include <cmath>
#include <cstdint>

namespace lode::kernels {

// The four pixels around a position. Those outside the image have an offset of -1.
template <class T>
struct BilinearTaps {
  BilinearTaps(T x, T y, int64_t height, int64_t width) {
    for (int i = 0; i < 4; ++i) {
      const T column = std::floor(x) + (i & 1);
      const T row = std::floor(y) + (i >> 1);
      weights[i] = (1 - std::abs(x - column)) * (1 - std::abs(y - row));
      const bool inside =
          column >= 0 && column < width && row >= 0 && row < height && weights[i] > 0;
      offsets[i] = inside ? static_cast<int64_t>(row) * width + static_cast<int64_t>(column) : -1;
    }
  }

  T Sample(const T* plane) const {
    T sum = 0;
    for (int i = 0; i < 4; ++i) sum += offsets[i] >= 0 ? weights[i] * plane[offsets[i]] : 0;
    return sum;
  }

  int64_t offsets[4];
  T weights[4];
};

}  // namespace lode::kernels
