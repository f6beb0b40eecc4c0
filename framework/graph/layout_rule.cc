#include "framework/graph/layout_rule.h"

#include <vector>

namespace lode {

bool ComesFromTensor(const Node& node, std::string_view attr) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const int index = node.def->inputs[i].attr;
    if (index >= 0 && node.def->attrs[index].name == attr && !node.inputs[i].empty()) return true;
  }
  return false;
}

std::optional<AttrMap> WithFormat(const Node& node, const char* attr) {
  const auto given = node.attrs.find(attr);
  if (given != node.attrs.end() && given->second.strings == std::vector<std::string>{"NHWC"})
    return std::nullopt;
  return AttrMap{{attr, "NHWC"}};
}

std::optional<AttrMap> WithMovedAxes(const Node& node, const char* attr) {
  if (ComesFromTensor(node, attr)) return std::nullopt;
  const AttrDef& def = *node.def->FindAttr(attr);
  const void* field = static_cast<const char*>(node.bound_attrs.get()) + def.offset;
  const bool is_list = def.type == FieldType::kInt64s;
  std::vector<int64_t> axes = is_list ? *static_cast<const std::vector<int64_t>*>(field)
                                      : std::vector{*static_cast<const int64_t*>(field)};
  for (int64_t& axis : axes) {
    // Inference does not check a list that other attributes overrule.
    if (axis < -4 || axis >= 4) return std::nullopt;
    constexpr int64_t kPositions[] = {0, 3, 1, 2};
    axis = kPositions[(axis + 4) % 4];
  }
  return AttrMap{{attr, is_list ? Attribute(axes) : Attribute(axes[0])}};
}

}  // namespace lode
