#include "executor/compile/host_tables.h"

#include <algorithm>
#include <optional>

#include "executor/compile/sizes.h"
#include "executor/compile/uses.h"

namespace lode::internal {
namespace {

using NodeSet = std::unordered_set<const Node*>;

// Gathers the nodes that go to the host with one table.
class TableGroup {
 public:
  TableGroup(const Value& table, const NodeSet& movable, const NodeSet& taken)
      : table_(table), movable_(movable), taken_(taken) {}

  std::optional<HostTable> Find() && {
    if (!AddAllThatTouchWholeTables()) return std::nullopt;
    for (size_t i = 0; i < nodes_.size(); ++i) AddNeighbours(*nodes_[i]);
    const double bytes = LeastBytes(table_);
    HostTable table = {table_.name, bytes, bytes / table_.type.rows()};
    for (const Node* node : nodes_) {
      ForEachOutput(*node, [&](const Value& output) {
        if (!std::ranges::all_of(output.readers,
                                 [&](const Node* reader) { return OnHost(reader); }))
          table.traffic += TypicalBytes(output);
      });
    }
    table.nodes = std::move(nodes_);
    return table;
  }

 private:
  bool OnHost(const Node* node) const { return node->place.is_host() || members_.contains(node); }
  bool CanMove(const Node* node) const {
    return movable_.contains(node) && !taken_.contains(node) && IsCheap(*node);
  }
  void Add(Node* node) {
    if (members_.insert(node).second) nodes_.push_back(node);
  }

  // The table, its dense gradient and its optimizer's state must not cross in any step.
  bool AddAllThatTouchWholeTables() {
    std::unordered_set<const Value*> seen = {&table_};
    for (std::vector<const Value*> open = {&table_}; !open.empty();) {
      std::vector<Node*> touching = open.back()->readers;
      if (IsComputed(*open.back())) touching.push_back(open.back()->producer);
      open.pop_back();
      for (Node* node : touching) {
        if (node->place.is_gpu() && !CanMove(node)) return false;
        if (node->place.is_gpu()) Add(node);
        const auto reach = [&](const Value& value, auto...) {
          if (value.typed && value.type.shape == table_.type.shape && seen.insert(&value).second)
            open.push_back(&value);
        };
        if (node->def->traits.control) continue;
        ForEachInput(*node, reach);
        ForEachOutput(*node, reach);
      }
    }
    return !nodes_.empty();
  }

  // A neighbour follows if that makes fewer bytes cross, as pooling and its gradient do.
  void AddNeighbours(const Node& node) {
    ForEachOutput(node, [&](const Value& output) {
      for (Node* reader : output.readers) {
        if (CanMove(reader) && ShrinksHostValues(*reader)) Add(reader);
      }
    });
    ForEachInput(node, [&](const Value& input, Use use) {
      if (use == Use::kData && IsComputed(input) && CanMove(input.producer) &&
          GrowsForHost(*input.producer))
        Add(input.producer);
    });
  }

  bool ShrinksHostValues(const Node& node) const {
    bool from_host = true;
    double change = 0;
    ForEachInput(node, [&](const Value& input, Use use) {
      if (use != Use::kData) return;
      from_host &= IsComputed(input) && OnHost(input.producer);
      change -= TypicalBytes(input);
    });
    ForEachOutput(node, [&](const Value& output) { change += TypicalBytes(output); });
    return from_host && (change < 0 || node.def->traits.view);
  }

  bool GrowsForHost(const Node& node) const {
    bool for_host = true;
    double change = 0;
    ForEachOutput(node, [&](const Value& output) {
      for_host &=
          std::ranges::all_of(output.readers, [&](const Node* reader) { return OnHost(reader); });
      change -= TypicalBytes(output);
    });
    ForEachInput(node, [&](const Value& input, Use use) {
      if (use == Use::kData && IsComputed(input) && !OnHost(input.producer))
        change += TypicalBytes(input);
      for_host &= use != Use::kData || input.source != Value::Source::kScope || input.stable;
    });
    return for_host && change <= 0;
  }

  const Value& table_;
  const NodeSet& movable_;
  const NodeSet& taken_;
  std::vector<Node*> nodes_;
  NodeSet members_;
};

// An op whose cost says that it touches only part of its first input.
bool LooksUp(const Node* node, const Value& table) {
  return node->def->cost.touched != nullptr && !node->inputs[0].empty() &&
         node->inputs[0][0] == &table && node->def->outputs[0].updates < 0;
}

void AddTablesOf(Graph& graph, const NodeSet& movable, NodeSet& taken,
                 std::vector<HostTable>& tables) {
  for (const Value& value : graph.values()) {
    if (!IsPrepared(value) || !value.typed || value.type.rank() < 2 || value.type.numel() <= 0)
      continue;
    if (std::ranges::none_of(value.readers,
                             [&](const Node* reader) { return LooksUp(reader, value); }))
      continue;
    if (std::optional<HostTable> table = TableGroup(value, movable, taken).Find()) {
      taken.insert(table->nodes.begin(), table->nodes.end());
      tables.push_back(*std::move(table));
    }
  }
  for (Node& node : graph.nodes()) {
    if (node.body != nullptr) AddTablesOf(*node.body, movable, taken, tables);
  }
}

}  // namespace

std::vector<HostTable> FindHostTables(Graph& graph, const NodeSet& movable) {
  std::vector<HostTable> tables;
  NodeSet taken;
  AddTablesOf(graph, movable, taken, tables);
  return tables;
}

}  // namespace lode::internal
