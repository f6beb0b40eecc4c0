#include "executor/compile/order.h"

#include <algorithm>

#include "executor/compile/shape_arithmetic.h"
#include "executor/compile/updates.h"
#include "executor/compile/uses.h"
#include "framework/graph/communication.h"

namespace lode::internal {
namespace {

class Orderer {
 public:
  explicit Orderer(const Graph& graph)
      : graph_(graph),
        arithmetic_(FindShapeArithmetic(graph, false)),
        available_(graph.values().size()) {}

  std::vector<OrderedSegment> Run() && {
    const std::unordered_set<const Node*> finals = FindFinalUpdates(graph_);
    std::vector<const Node*> updates;
    for (const Node& node : graph_.nodes()) {
      if (finals.contains(&node)) {
        updates.push_back(&node);
      } else if (!node.stable) {
        ReachSegmentOf(node);
        Add(node, segments_.back().phases, Communicates(node) ? last_communication_ : 0);
      }
    }
    // In one segment, so that inference has passed them all before the first runs. The GPUs go
    // first, to work while the host does.
    for (const Node* node : updates) ReachSegmentOf(*node);
    for (Availability& value : available_) value.phase = 0;
    for (const Node* node : updates) Add(*node, segments_.back().updates, /*phase=*/1);
    return std::move(segments_);
  }

 private:
  struct Availability {
    int shape_from = 0;  // The first segment whose inference knows the value's shape,
    int data_from = 0;   // and the first whose inference can read its elements.
    int phase = 0;       // The phase in which it is written.
  };

  void ReachSegmentOf(const Node& node) {
    ForEachInput(node, [&](const Value& input, Use use) {
      const Availability& known = available_[input.id];
      if ((use == Use::kHost ? known.data_from : known.shape_from) < std::ssize(segments_)) return;
      segments_.emplace_back();
      last_communication_ = 0;
    });
  }

  // Adds the node to the last segment, in `phase` or in a later one if its inputs come later.
  void Add(const Node& node, Phases& phases, int phase) {
    const int segment = std::ssize(segments_) - 1;
    bool early = node.place.is_host() && arithmetic_.contains(&node);
    ForEachInput(node, [&](const Value& input, Use use) {
      if ((use != Use::kData && use != Use::kHeld) || available_[input.id].data_from <= segment)
        return;
      early = false;
      phase = std::max(phase, available_[input.id].phase + (input.producer->place != node.place));
    });
    // The host has the even phases.
    if (phase % 2 != static_cast<int>(node.place.is_gpu())) ++phase;
    if (Communicates(node)) last_communication_ = phase;

    segments_.back().nodes.push_back(&node);
    (early ? segments_.back().early : phases[{phase, node.place}]).push_back(&node);
    const bool shape_follows_data = node.def->traits.data_dependent || node.def->traits.control;
    ForEachOutput(node, [&](const Value& output) {
      available_[output.id] = {segment + shape_follows_data, segment + !early, phase};
    });
  }

  const Graph& graph_;
  const std::unordered_set<const Node*> arithmetic_;
  std::vector<Availability> available_;  // By value.
  std::vector<OrderedSegment> segments_ = {{}};
  int last_communication_ = 0;  // Its phase, if it is in the last segment.
};

}  // namespace

std::vector<OrderedSegment> OrderNodes(const Graph& graph) { return Orderer(graph).Run(); }

}  // namespace lode::internal
