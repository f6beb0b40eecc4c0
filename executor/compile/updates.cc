#include "executor/compile/updates.h"

#include <string_view>

#include "executor/compile/uses.h"

namespace lode::internal {

bool IsUpdate(const Value& value) {
  bool found = false;
  if (IsComputed(value)) {
    ForEachUpdate(*value.producer,
                  [&](const Value&, const Value& next) { found |= &next == &value; });
  }
  return found;
}

std::unordered_set<const Node*> FindFinalUpdates(const Graph& graph) {
  std::unordered_set<const Node*> found;
  if (graph.scope_writes().empty()) return found;
  std::vector<bool> needed_earlier(graph.values().size());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const OpTraits& traits = node->def->traits;
    bool is_final = false;
    ForEachUpdate(*node, [&](const Value&, const Value&) { is_final = true; });
    is_final &= !node->stable && !traits.data_dependent && !traits.control && !traits.collective;
    ForEachOutput(*node, [&](const Value& output) { is_final &= !needed_earlier[output.id]; });
    if (is_final) found.insert(&*node);
    ForEachInput(*node, [&](const Value& input, Use use) {
      if (!is_final || use == Use::kHost) needed_earlier[input.id] = true;
    });
  }
  return found;
}

std::vector<std::pair<const Value*, const Value*>> FindOverwrites(const Graph& graph) {
  const std::unordered_set<const Node*> finals = FindFinalUpdates(graph);
  if (finals.empty()) return {};
  // By value: what needs its bytes, or a view of them, once the updates have begun.
  std::vector<int> late_uses;
  for (const Value& value : graph.values()) late_uses.push_back(value.exports);
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (node->def->traits.view) late_uses[node->inputs[0][0]->id] += late_uses[node->output()->id];
    if (!finals.contains(&*node)) continue;
    ForEachInput(*node,
                 [&](const Value& input, Use use) { late_uses[input.id] += use == Use::kData; });
  }

  std::unordered_set<std::string_view> replaced;
  for (const auto& [name, value] : graph.scope_writes()) replaced.insert(name);
  std::vector<std::pair<const Value*, const Value*>> overwrites;
  for (const Node& node : graph.nodes()) {
    if (!finals.contains(&node)) continue;
    ForEachUpdate(node, [&](const Value& old, const Value& next) {
      const bool is_state =
          old.source == Value::Source::kScope
              ? replaced.contains(old.name)
              : finals.contains(old.producer) && old.producer->place == node.place && IsUpdate(old);
      if (is_state && late_uses[old.id] == 1) overwrites.emplace_back(&old, &next);
    });
  }
  return overwrites;
}

}  // namespace lode::internal
