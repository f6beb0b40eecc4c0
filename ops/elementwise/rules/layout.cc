#include "framework/graph/layout_rule.h"
#include "ops/elementwise/args.h"

namespace lode::kernels {

std::optional<AttrMap> PreluLayoutRule(const Node& node) {
  const auto& attrs = node.attrs_as<PreluAttrs>();
  if (attrs.mode == PreluMode::kAll) return AttrMap{};
  if (attrs.mode != PreluMode::kChannel || attrs.data_format != PreluFormat::kNchw) return {};
  return AttrMap{{"data_format", "NHWC"}};
}

}  // namespace lode::kernels
