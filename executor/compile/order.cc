#include "executor/compile/order.h"

#include <algorithm>

#include "executor/compile/shape_arithmetic.h"
#include "executor/compile/uses.h"

namespace lode::internal {
namespace {

struct Availability {
  int shape_from = 0;  // The first segment whose inference knows the value's shape,
  int data_from = 0;   // and the first whose inference can read its elements.
  int turn = 0;        // In which it is written.
};

}  // namespace

std::vector<OrderedSegment> OrderNodes(const Graph& graph) {
  const std::unordered_set<const Node*> arithmetic = FindShapeArithmetic(graph, false);
  std::vector<Availability> available(graph.values().size());
  std::vector<OrderedSegment> segments(1);
  int segment = 0;
  for (const Node& node : graph.nodes()) {
    if (node.stable) continue;
    ForEachInput(node, [&](const Value& input, Use use) {
      const Availability& known = available[input.id];
      segment = std::max(segment, use == Use::kHost ? known.data_from : known.shape_from);
    });
    segments.resize(segment + 1);

    bool early = node.place.is_host() && arithmetic.contains(&node);
    int turn = 0;
    ForEachInput(node, [&](const Value& input, Use use) {
      if (use != Use::kData || available[input.id].data_from <= segment) return;
      early = false;
      turn = std::max(turn, available[input.id].turn + (input.producer->place != node.place));
    });
    // The host has the even turns.
    if (turn % 2 != static_cast<int>(node.place.is_gpu())) ++turn;

    segments.back().nodes.push_back(&node);
    (early ? segments.back().early : segments.back().turns[{turn, node.place}]).push_back(&node);
    const bool shape_follows_data = node.def->traits.data_dependent || node.def->traits.control;
    ForEachOutput(node, [&](const Value& output) {
      available[output.id] = {segment + shape_follows_data, segment + !early, turn};
    });
  }
  return segments;
}

}  // namespace lode::internal
