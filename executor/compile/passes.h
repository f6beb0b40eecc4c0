// Running the passes of the optimised path, which ops/passes.textproto lists.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "framework/graph/graph.h"

namespace lode::internal {

// Fails at a name that is no pass's.
absl::Status CheckPassNames(absl::Span<const std::string> names);

// Runs all but `skipped` and those that need one of them. Returns the ones that changed the graph.
std::set<std::string_view> RunPasses(Graph& graph, absl::Span<const std::string> skipped);

}  // namespace lode::internal
