// What the CPU and CUDA kernels of atan2's gradient share.
#pragma once

#include <cmath>

#include "ops/elementwise/args.h"
#include "ops/elementwise/kernels/pair_gradients.h"

namespace lode::kernels {

struct Atan2Derivatives {
  template <class T>
  LODE_HOST_DEVICE Derivatives<T> operator()(T y, T x) const {
    const T radius = std::hypot(x, y);  // Its square could overflow.
    return {x / radius / radius, -y / radius / radius};
  }
};

inline PairGradients GradientsOf(const Atan2BackwardArgs& op) {
  return PairGradients::OfEqualShapes(op.x1, op.x2, op.d_out, op.d_x1, op.d_x2, op.scratch);
}

}  // namespace lode::kernels
