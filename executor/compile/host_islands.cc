#include "executor/compile/host_islands.h"

#include <algorithm>
#include <vector>

#include "executor/compile/sizes.h"
#include "executor/compile/uses.h"
#include "executor/report.h"
#include "framework/base/status.h"

namespace lode::internal {
namespace {

constexpr int kMaxIslandOps = 8;
// An op that spreads its input, as a broadcast does, may be worth its crossings.
constexpr double kMaxGrowth = 4;

// The nodes on `first`'s GPU that are joined to it by values.
std::vector<Node*> IslandOf(Node& first, std::unordered_set<const Node*>& seen) {
  std::vector<Node*> island = {&first};
  const auto add = [&](Node* node) {
    if (node->place == first.place && seen.insert(node).second) island.push_back(node);
  };
  for (size_t i = 0; i < island.size(); ++i) {
    const Node& node = *island[i];
    ForEachInput(node, [&](const Value& input, Use use) {
      if (use == Use::kData && IsComputed(input)) add(input.producer);
    });
    ForEachOutput(node, [&](const Value& output) {
      for (Node* reader : output.readers) {
        ForEachInput(*reader, [&](const Value& input, Use use) {
          if (&input == &output && use == Use::kData) add(reader);
        });
      }
    });
  }
  return island;
}

struct Crossings {
  explicit Crossings(const std::vector<Node*>& island) {
    for (const Node* node : island) {
      ForEachInput(*node, [&](const Value& input, Use use) {
        if (use == Use::kData) NoteInput(input, node->place);
      });
      ForEachOutput(*node, [&](const Value& output) { NoteOutput(output, node->place); });
    }
  }

  void NoteInput(const Value& input, Place gpu) {
    largest = std::max(largest, LeastBytes(input));
    if (input.stable || (IsComputed(input) && input.producer->place == gpu)) return;
    // A feed, a variable or what a control op gives may be on the GPU already.
    between_host_ops &= IsComputed(input) && input.producer->place.is_host() &&
                        !input.producer->def->traits.control;
    if (uploaded.insert(&input).second) up += LeastBytes(input);
    sized &= input.typed && input.type.shape.known();
  }

  void NoteOutput(const Value& output, Place gpu) {
    largest = std::max(largest, LeastBytes(output));
    between_host_ops &= output.typed;
    bool read_on_host = false;
    for (const Node* reader : output.readers) {
      between_host_ops &=
          reader->place == gpu || (reader->place.is_host() && !reader->def->traits.control);
      ForEachInput(*reader, [&](const Value& input, Use use) {
        read_on_host |= &input == &output &&
                        (use == Use::kHost || (use == Use::kData && reader->place.is_host()));
      });
    }
    if (read_on_host) down += LeastBytes(output);
  }

  bool between_host_ops = true;
  bool sized = true;
  double up = 0;
  double down = 0;
  double largest = 0;
  std::unordered_set<const Value*> uploaded;
};

}  // namespace

void KeepIslandsOnHost(Graph& graph, std::unordered_set<const Node*>& movable) {
  std::unordered_set<const Node*> seen;
  for (Node& first : graph.nodes()) {
    if (first.place.is_host() || !seen.insert(&first).second) continue;
    const std::vector<Node*> island = IslandOf(first, seen);
    const auto can_move = [&](const Node* node) {
      return movable.contains(node) && IsCheap(*node);
    };
    const auto computes = [](const Node* node) { return !node->def->traits.view; };
    if (!std::ranges::all_of(island, can_move) ||
        std::ranges::count_if(island, computes) > kMaxIslandOps)
      continue;
    const Crossings crossings(island);
    if (!crossings.between_host_ops || crossings.up == 0 || crossings.down == 0 ||
        crossings.largest > kMaxGrowth * std::max(crossings.up, crossings.down))
      continue;
    const std::string reason =
        Cat("cheap, and between host ops; ", crossings.sized ? "" : "at least ",
            ReadableBytes(crossings.up), " would go up and ", ReadableBytes(crossings.down),
            " come down");
    for (Node* node : island) {
      node->place = CPUPlace();
      node->reason = reason;
      movable.erase(node);
    }
  }
}

}  // namespace lode::internal
