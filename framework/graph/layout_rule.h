// What the `layout` of an op's schema entry is made of. Each function gives the attributes to
// change so that a node takes its images with channels last, or nothing if it cannot.
#pragma once

#include <optional>
#include <string_view>

#include "framework/graph/graph.h"

namespace lode {

inline std::optional<AttrMap> WithSameAttrs(const Node& /*node*/) { return AttrMap(); }
std::optional<AttrMap> WithFormat(const Node& node, const char* attr);
// For an attribute that holds an axis, or a list of them.
std::optional<AttrMap> WithMovedAxes(const Node& node, const char* attr);

// Whether an input gives the attribute at run time, so that no pass can change it.
bool ComesFromTensor(const Node& node, std::string_view attr);

}  // namespace lode
