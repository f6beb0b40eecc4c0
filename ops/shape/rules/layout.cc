#include <algorithm>
#include "framework/graph/layout_rule.h"
#include "ops/shape/args.h"

namespace lode::kernels {

std::optional<AttrMap> SliceLayoutRule(const Node& node) {
  if (!node.attrs_as<SlicingAttrs>().decrease_axis.empty()) return std::nullopt;
  return WithMovedAxes(node, "axes");
}

std::optional<AttrMap> PadLayoutRule(const Node& node) {
  std::vector<int64_t> paddings = node.attrs_as<PaddingAttrs>().paddings;
  if (ComesFromTensor(node, "paddings") || paddings.size() != 8) return std::nullopt;
  std::rotate(paddings.begin() + 2, paddings.begin() + 4, paddings.end());
  return AttrMap{{"paddings", paddings}};
}

}  // namespace lode::kernels
