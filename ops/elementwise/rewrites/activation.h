// Tells fusions which ops are activations that the vector kernels know.
#pragma once

#include <cmath>
#include <optional>

#include "ops/elementwise/args.h"
#include "ops/elementwise/kernels/scalar.h"
#include "ops/simd/arrays/activation.h"

namespace lode {
struct Node;
}

namespace lode::kernels {

// What a node does to its float32 input X, if that is an activation and is known while compiling.
std::optional<simd::Activation> ActivationOf(const Node& node);

std::optional<simd::Activation> ActivationOf(const UnaryAttrs& attrs);

// simd::Activate for one number, for the epilogues of CUDA kernels.
LODE_HOST_DEVICE inline float Activate(const simd::Activation& f, float x) {
  using Kind = simd::Activation::Kind;
  // clang-format off
  switch (f.kind) {
    case Kind::kIdentity: break;
    case Kind::kClip: return Clamp(x, f.low, f.high);
    case Kind::kLeakyRelu: return x < 0 ? f.alpha * x : x;
    case Kind::kHardSigmoid: return Clamp(Times(f.alpha, x) + f.beta, f.low, f.high);
    case Kind::kHardSwish: return x * (Clamp(x + f.beta, f.low, f.high) * f.alpha);
    case Kind::kSigmoid: return Logistic(x);
    case Kind::kSwish: return x * Logistic(f.alpha * x);
    case Kind::kTanh: return std::tanh(x);
    case Kind::kGelu: return GeluByErf(x);
    case Kind::kGeluTanh: return GeluByTanh(x);
    case Kind::kExp: return std::exp(x);
    case Kind::kElu: return x < 0 ? f.alpha * std::expm1(x) : x;
    case Kind::kMish: return x * std::tanh(LogOnePlusExp(x));
  }
  // clang-format on
  return x;
}

}  // namespace lode::kernels
