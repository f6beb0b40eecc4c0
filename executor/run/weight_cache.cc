#include "executor/run/weight_cache.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_join.h"
#include "executor/compile/uses.h"
#include "framework/base/status.h"
#include "framework/graph/evaluate.h"

namespace lode::internal {
namespace {

// Fills in the constants and the scope's variables, by value.
absl::Status ReadSources(const Graph& graph, const Scope& scope, std::vector<Tensor>& tensors,
                         std::vector<uint64_t>& versions) {
  std::vector<std::string> missing;
  for (const Value& value : graph.values()) {
    if (value.readers.empty() && value.exports == 0) continue;
    if (value.source == Value::Source::kConstant) tensors[value.id] = value.constant;
    if (value.source != Value::Source::kScope) continue;
    const std::optional<Scope::Variable> found = scope.Find(value.name);
    if (!found) {
      missing.push_back(value.name);
      continue;
    }
    const Tensor& tensor = found->tensor;
    LODE_REQUIRE(tensor.dtype() == value.type.dtype && Compatible(tensor.shape(), value.type.shape),
                 "variable '", value.name, "' is ", tensor.dtype(), " ", tensor.shape(),
                 " in the scope, but the program declares ", value.type.dtype, " ",
                 value.type.shape, "; use this program's weights");
    LODE_ASSIGN_OR_RETURN(tensors[value.id],
                          tensor.place().is_gpu() ? tensor.To(CPUPlace()) : tensor);
    versions[value.id] = found->version;
  }
  if (missing.empty()) return absl::OkStatus();
  constexpr size_t kMaxListed = 20;
  const size_t listed = std::min(missing.size(), kMaxListed);
  return Error(absl::StatusCode::kFailedPrecondition, "the scope has no value for '",
               absl::StrJoin(missing.begin(), missing.begin() + listed, "', '"), "'",
               listed < missing.size() ? Cat(" and ", missing.size() - listed, " more") : "",
               "; run the startup program or load the weights first");
}

// Runs the stable nodes that lead to a value with `uses`. Drops each value after its last use, so
// that a chain of foldings does not hold a copy of the weights for each link.
absl::Status RunStableNodes(const Graph& graph, std::vector<int> uses,
                            std::vector<Tensor>& tensors) {
  std::vector<const Node*> needed;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    bool used = false;
    ForEachOutput(*node, [&](const Value& output) { used |= uses[output.id] > 0; });
    if (!used) continue;
    needed.push_back(&*node);
    ForEachInput(*node, [&](const Value& input, Use) { ++uses[input.id]; });
  }
  std::reverse(needed.begin(), needed.end());
  for (const Node* node : needed) {
    const auto results = Evaluate(*node, [&](const Value& input) { return tensors[input.id]; });
    LODE_RETURN_IF_ERROR(node->Explain(results.status()));
    auto result = results->begin();
    ForEachOutput(*node, [&](const Value& output) { tensors[output.id] = *result++; });
    ForEachInput(*node, [&](const Value& input, Use) {
      if (--uses[input.id] == 0) tensors[input.id] = {};
    });
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const PreparedWeights>> WeightCache::Get(const Scope& scope) {
  const std::lock_guard lock(mutex_);
  const uint64_t scope_version = scope.version();
  if (latest_ != nullptr && latest_->scope_version == scope_version) return latest_;
  auto next = std::make_shared<PreparedWeights>(PreparedWeights{scope_version});
  LODE_RETURN_IF_ERROR(Prepare(scope, *next));
  return latest_ = std::move(next);
}

absl::Status WeightCache::Prepare(const Scope& scope, PreparedWeights& next) const {
  const size_t count = graph_.values().size();
  std::vector<Tensor> tensors(count);
  next.versions.resize(count);
  LODE_RETURN_IF_ERROR(ReadSources(graph_, scope, tensors, next.versions));

  std::vector<bool> stale(count, true);
  if (latest_ != nullptr) {
    for (size_t id = 0; id < count; ++id) stale[id] = next.versions[id] != latest_->versions[id];
    for (const Node& node : graph_.nodes()) {
      bool changed = false;
      ForEachInput(node, [&](const Value& input, Use) { changed |= stale[input.id]; });
      ForEachOutput(node, [&](const Value& output) { stale[output.id] = changed; });
    }
  }

  std::vector<int> uses(count);
  for (const int slot : schedule_.prepared) {
    const int id = schedule_.slots[slot].value->id;
    uses[id] = stale[id];
  }
  LODE_RETURN_IF_ERROR(RunStableNodes(graph_, std::move(uses), tensors));

  for (const int slot : schedule_.prepared) {
    const Value& value = *schedule_.slots[slot].value;
    const Place place = schedule_.BufferOf(slot).place;
    absl::StatusOr<Tensor> tensor =
        stale[value.id] ? tensors[value.id] : latest_->tensors[next.tensors.size()];
    if (place.is_gpu()) tensor = tensor->To(place);
    LODE_RETURN_IF_ERROR(InContext(tensor.status(), "cannot upload '", value.name, "'"));
    next.tensors.push_back(*std::move(tensor));
  }
  return absl::OkStatus();
}

}  // namespace lode::internal
