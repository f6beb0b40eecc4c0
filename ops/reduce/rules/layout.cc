#include "framework/graph/layout_rule.h"
#include "ops/reduce/args.h"

namespace lode::kernels {

std::optional<AttrMap> ReduceLayoutRule(const Node& node) {
  const auto& attrs = node.attrs_as<ReduceAttrs>();
  std::optional<AttrMap> changes = WithMovedAxes(node, "dim");
  if (attrs.reduce_all || !changes) return std::nullopt;
  bool reduced[4] = {};
  for (const int64_t axis : attrs.dim) reduced[WrapAxis(axis, 4)] = true;
  // The axes that remain must not change their order.
  if (!attrs.keep_dim && !reduced[1] && !(reduced[2] && reduced[3])) return std::nullopt;
  return changes;
}

std::optional<AttrMap> ArgExtremeLayoutRule(const Node& node) {
  const auto& attrs = node.attrs_as<ArgExtremeAttrs>();
  if (attrs.flatten || WrapAxis(attrs.axis, 4) != 1) return std::nullopt;
  return WithMovedAxes(node, "axis");
}

}  // namespace lode::kernels
