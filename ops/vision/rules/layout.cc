#include "framework/graph/layout_rule.h"
#include "ops/vision/args.h"

namespace lode::kernels {

// The pass makes it a group_norm, which has a layout.
std::optional<AttrMap> InstanceNormLayoutRule(const Node& node) {
  const int64_t channels = node.input("X")->type.shape[1];
  if (channels <= 0) return std::nullopt;
  return AttrMap{{"data_layout", "NHWC"}, {"groups", channels}};
}

}  // namespace lode::kernels
