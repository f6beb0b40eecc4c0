// The nodes that all the ranks of a job must run, and in the same order.
#pragma once

#include <algorithm>

#include "framework/graph/graph.h"

namespace lode {

// Whether the node is a collective op, or has one in its body.
inline bool Communicates(const Node& node) {
  return node.def->traits.collective ||
         (node.body != nullptr && std::ranges::any_of(node.body->nodes(), Communicates));
}

}  // namespace lode
