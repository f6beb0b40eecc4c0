#include "executor/compile/passes.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "framework/base/status.h"
#include "framework/op/registry.h"

namespace lode::internal {

absl::Status CheckPassNames(absl::Span<const std::string> names) {
  for (const std::string& name : names) {
    if (std::ranges::count(Passes(), name, &PassDef::name) > 0) continue;
    std::string known;
    for (const PassDef& pass : Passes()) known += Cat(known.empty() ? "" : ", ", pass.name);
    return Invalid("there is no pass '", name, "' to skip; the passes are ", known);
  }
  return absl::OkStatus();
}

std::set<std::string_view> RunPasses(Graph& graph, absl::Span<const std::string> skipped) {
  std::set<std::string_view> effective;
  for (const PassDef& pass : Passes()) {
    if (absl::c_linear_search(skipped, pass.name) || absl::c_linear_search(skipped, pass.needs))
      continue;
    const int64_t revision = graph.revision();
    pass.run(graph);
    graph.Prune();
    if (graph.revision() != revision) effective.insert(pass.name);
  }
  return effective;
}

}  // namespace lode::internal
