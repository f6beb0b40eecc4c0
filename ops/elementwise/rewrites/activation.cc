#include "ops/elementwise/rewrites/activation.h"

#include "framework/graph/graph.h"
#include "framework/op/registry.h"

namespace lode::kernels {

std::optional<simd::Activation> ActivationOf(const UnaryAttrs& attrs) {
  using simd::Activation;
  switch (attrs.kind) {
    case UnaryKind::kRelu:
      return Activation::Relu();
    case UnaryKind::kRelu6:
      if (!(attrs.threshold >= 0)) break;
      return Activation::Clip(0, attrs.threshold);
    case UnaryKind::kBrelu:
      if (!(attrs.t_min <= attrs.t_max)) break;
      return Activation::Clip(attrs.t_min, attrs.t_max);
    case UnaryKind::kLeakyRelu:
      return Activation::LeakyRelu(attrs.alpha);
    case UnaryKind::kSigmoid:
      return Activation::Sigmoid();
    case UnaryKind::kHardSigmoid:
      return Activation::HardSigmoid(attrs.slope, attrs.offset);
    case UnaryKind::kSwish:
      return Activation::Swish(attrs.beta);
    case UnaryKind::kSilu:
      return Activation::Swish();
    case UnaryKind::kHardSwish:
      if (!(attrs.scale > 0 && attrs.threshold >= 0)) break;
      return Activation::HardSwish(attrs.threshold, attrs.scale, attrs.offset);
    case UnaryKind::kGelu:
      return attrs.approximate ? Activation::GeluTanh() : Activation::Gelu();
    case UnaryKind::kTanh:
      return Activation::Tanh();
    case UnaryKind::kExp:
      return Activation::Exp();
    case UnaryKind::kElu:
      return Activation::Elu(attrs.alpha);
    case UnaryKind::kMish:
      if (!(attrs.threshold >= 10)) break;  // From there on, the tanh is 1 either way.
      return Activation::Mish();
    default:
      break;
  }
  return std::nullopt;
}

std::optional<simd::Activation> ActivationOf(const Node& node) {
  const Value* out = node.output();
  if (out == nullptr || !out->Is(DType::kFloat32) || node.has_run_time_attrs()) return std::nullopt;
  // All the variants of an entry share its functions.
  if (node.IsVariantOf("relu")) return ActivationOf(node.attrs_as<UnaryAttrs>());
  if (node.Is("clip")) {
    const auto& [low, high] = node.attrs_as<ClipAttrs>();
    if (low <= high) return simd::Activation::Clip(low, high);
  }
  return std::nullopt;
}

}  // namespace lode::kernels
