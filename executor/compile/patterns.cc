#include "executor/compile/patterns.h"

#include <fnmatch.h>

#include <algorithm>

#include "executor/compile/uses.h"
#include "framework/base/status.h"

namespace lode::internal {
namespace {

bool Fits(const std::string& pattern, const std::string& name) {
  return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

bool FindsAnyLayer(const Graph& graph, const std::string& pattern) {
  return !FindLayers(graph, {pattern}).empty() ||
         std::ranges::any_of(graph.nodes(), [&](const Node& node) {
           return node.body != nullptr && FindsAnyLayer(*node.body, pattern);
         });
}

}  // namespace

bool Matches(const std::string& pattern, const Node& node) {
  bool matches = Fits(pattern, std::string(node.def->type));
  for (const Origin& origin : node.origins) matches |= Fits(pattern, origin.type);
  ForEachOutput(node, [&](const Value& output) { matches |= Fits(pattern, output.name); });
  ForEachInput(node, [&](const Value& input, Use) {
    matches |= input.source == Value::Source::kScope && Fits(pattern, input.name);
  });
  return matches;
}

std::set<int> FindLayers(const Graph& graph, const std::vector<std::string>& patterns) {
  std::set<int> found;
  for (const std::string& pattern : patterns) {
    for (const Node& node : graph.nodes()) {
      bool matches = Matches(pattern, node);
      ForEachInput(node, [&](const Value& input, Use) {
        matches |= input.stable && Fits(pattern, WeightBehind(input).name);
      });
      if (!matches) continue;
      for (const Origin& origin : node.origins) found.insert(origin.index);
    }
  }
  return found;
}

absl::Status CheckLayerPatterns(const Graph& graph, const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    LODE_REQUIRE(FindsAnyLayer(graph, pattern), "the pattern '", pattern,
                 "' to keep in fp32 matches no op type, result or weight; `lode plan` shows their "
                 "names");
  }
  return absl::OkStatus();
}

}  // namespace lode::internal
