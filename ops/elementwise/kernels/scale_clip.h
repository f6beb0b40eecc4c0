// The functors of scale and clip, shared by the CPU and CUDA kernels.
#pragma once

#include <limits>

#include "framework/op/convert.h"
#include "ops/elementwise/args.h"
#include "ops/elementwise/kernels/scalar.h"

namespace lode::kernels {

template <class T>
struct Scaler {
  explicit Scaler(const ScaleAttrs& attrs)
      : before(attrs.bias_after_scale ? 0 : ConvertTo<T>(attrs.bias)),
        factor(ConvertTo<T>(attrs.scale)),
        after(attrs.bias_after_scale ? ConvertTo<T>(attrs.bias) : 0) {}

  LODE_HOST_DEVICE T operator()(T x) const { return Plus(Times(Plus(x, before), factor), after); }

  T before;
  T factor;
  T after;
};

template <class T>
struct Clipper {
  explicit Clipper(const ClipAttrs& attrs) : low(Bound(attrs.min)), high(Bound(attrs.max)) {}

  LODE_HOST_DEVICE T operator()(T x) const { return Clamp(x, low, high); }

  // The gradient of x, given the result y and its gradient.
  LODE_HOST_DEVICE T Chain(T y, T d_y) const { return y > low && y < high ? d_y : 0; }

  // An absent bound is saved as a huge float.
  static T Bound(float bound) {
    constexpr T kMost = std::numeric_limits<T>::max();
    return !Real<T> && bound >= static_cast<double>(kMost) ? kMost : ConvertTo<T>(bound);
  }

  T low;
  T high;
};

// For kernels, as the bounds may come from tensors.
inline absl::Status CheckClipBounds(const ClipAttrs& attrs) {
  LODE_REQUIRE(attrs.min <= attrs.max, "min is ", attrs.min, ", but must not exceed max, ",
               attrs.max);
  return absl::OkStatus();
}

}  // namespace lode::kernels
