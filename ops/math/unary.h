// The functors of the unary ops, shared by the CPU and CUDA kernels.
#pragma once

#include <cmath>

#include "ops/math/args.h"

namespace lode::kernels {

#define LODE_UNARY(kind) \
  template <class T>     \
  LODE_HOST_DEVICE T Apply(Is<UnaryKind::kind>, T x, [[maybe_unused]] const UnaryAttrs& attrs)

LODE_UNARY(kRelu) { return x < 0 ? 0 : x; }
LODE_UNARY(kLeakyRelu) { return x < 0 ? x * static_cast<T>(attrs.alpha) : x; }
LODE_UNARY(kSigmoid) { return 1 / (1 + std::exp(-x)); }
LODE_UNARY(kTanh) { return std::tanh(x); }

#undef LODE_UNARY

}  // namespace lode::kernels
