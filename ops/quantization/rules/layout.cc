#include "framework/graph/layout_rule.h"
#include "ops/quantization/args.h"

namespace lode::kernels {

std::optional<AttrMap> LevelsLayoutRule(const Node& node) {
  const int64_t axis = node.Is("to_levels") ? node.attrs_as<ToLevelsAttrs>().axis
                                            : node.attrs_as<FromLevelsAttrs>().axis;
  return axis < 0 ? AttrMap() : WithMovedAxes(node, "axis");
}

}  // namespace lode::kernels
