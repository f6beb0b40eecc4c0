#include "executor/run/weight_cache.h"

#include <algorithm>
#include <string>
#include <unordered_map>

#include "absl/strings/str_join.h"
#include "executor/compile/uses.h"
#include "framework/base/status.h"
#include "framework/graph/evaluate.h"

namespace lode::internal {
namespace {

// The tensors of prepared values, while some of them are being made.
class Preparation {
 public:
  explicit Preparation(absl::Span<const Scope::Variable* const> variables)
      : variables_(variables) {}

  // Runs the nodes that lead to a value with `uses`. Drops each value after its last use, so that a
  // chain of foldings does not hold a copy of the weights for each link.
  absl::Status Run(absl::Span<const Node* const> nodes, std::vector<int> uses) {
    std::vector<const Node*> needed;
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      bool used = false;
      ForEachOutput(**node, [&](const Value& output) { used |= uses[output.id] > 0; });
      if (!used) continue;
      needed.push_back(*node);
      ForEachInput(**node, [&](const Value& input, Use) { ++uses[input.id]; });
    }
    std::reverse(needed.begin(), needed.end());
    for (const Node* node : needed) {
      LODE_RETURN_IF_ERROR(node->Explain(RunNode(*node)));
      ForEachInput(*node, [&](const Value& input, Use) {
        if (--uses[input.id] == 0) made_.erase(input.id);
      });
    }
    return absl::OkStatus();
  }

  const Tensor& Get(const Value& value) const {
    if (value.source == Value::Source::kConstant) return value.constant;
    const auto made = made_.find(value.id);
    return made != made_.end() ? made->second : variables_[value.id]->tensor;
  }

 private:
  absl::Status RunNode(const Node& node) {
    for (const std::vector<Value*>& slot : node.inputs) {
      for (const Value* input : slot) {
        // A view reads no elements, so it can stay where its variable lives.
        if (Get(*input).place().is_host()) continue;
        if (node.def->traits.view && &slot == &node.inputs[0]) continue;
        LODE_ASSIGN_OR_RETURN(Tensor on_host, Get(*input).To(CPUPlace()));
        made_[input->id] = std::move(on_host);
      }
    }
    LODE_ASSIGN_OR_RETURN(std::vector<Tensor> results,
                          Evaluate(node, [&](const Value& input) { return Get(input); }));
    auto result = results.begin();
    ForEachOutput(node, [&](const Value& output) { made_[output.id] = std::move(*result++); });
    return absl::OkStatus();
  }

  absl::Span<const Scope::Variable* const> variables_;
  std::unordered_map<int, Tensor> made_;
};

const Value& BehindViews(const Value& value) {
  const Value* viewed = &value;
  while (viewed->producer != nullptr && viewed->producer->def->traits.view) {
    viewed = viewed->producer->inputs[0][0];
  }
  return *viewed;
}

PreparedWeights::Weight Borrow(const Tensor& tensor, const Memory& owner) {
  const Memory unowned = {{std::shared_ptr<std::byte>(), owner.bytes.get()}, owner.place};
  return {Tensor::FromMemory(tensor.dtype(), tensor.shape(), unowned, tensor.lod()), &owner};
}

}  // namespace

WeightCache::WeightCache(const Graph& graph, const Schedule& schedule)
    : graph_(graph), schedule_(schedule) {
  for (const Value& value : graph.values()) {
    const bool read = !value.readers.empty() || value.exports > 0;
    if (read && value.source == Value::Source::kScope) variables_.push_back(&value);
  }
  for (const Node& node : graph.nodes()) {
    if (node.stable) stable_nodes_.push_back(&node);
  }
}

absl::StatusOr<std::shared_ptr<const PreparedWeights>> WeightCache::Get(const Snapshot& scope) {
  const std::lock_guard lock(mutex_);
  if (latest_ != nullptr && latest_->scope_version == scope.version) return latest_;
  auto next = std::make_shared<PreparedWeights>(PreparedWeights{scope.version});
  LODE_RETURN_IF_ERROR(Prepare(scope, *next));
  return latest_ = std::move(next);
}

absl::StatusOr<WeightCache::Variables> WeightCache::FindVariables(const Snapshot& scope) const {
  Variables variables(graph_.values().size());
  std::vector<std::string> missing;
  for (const Value* value : variables_) {
    const auto found = scope.variables.find(value->name);
    if (found == scope.variables.end()) {
      missing.push_back(value->name);
      continue;
    }
    const Tensor& tensor = found->second.tensor;
    const Operand& type = value->type;
    LODE_REQUIRE(tensor.dtype() == type.dtype && Compatible(tensor.shape(), type.shape),
                 "variable '", value->name, "' is ", tensor.dtype(), " ", tensor.shape(),
                 " in the scope, but the program declares ", type.dtype, " ", type.shape,
                 "; use this program's weights");
    variables[value->id] = &found->second;
  }
  if (missing.empty()) return variables;
  constexpr size_t kMaxListed = 20;
  const size_t listed = std::min(missing.size(), kMaxListed);
  return Error(absl::StatusCode::kFailedPrecondition, "the scope has no value for '",
               absl::StrJoin(missing.begin(), missing.begin() + listed, "', '"), "'",
               listed < missing.size() ? Cat(" and ", missing.size() - listed, " more") : "",
               "; run the startup program or load the weights first");
}

std::vector<bool> WeightCache::FindStale(const std::vector<uint64_t>& versions) const {
  std::vector<bool> stale(graph_.values().size(), latest_ == nullptr);
  if (latest_ == nullptr) return stale;
  for (size_t i = 0; i < variables_.size(); ++i) {
    stale[variables_[i]->id] = versions[i] != latest_->versions[i];
  }
  for (const Node* node : stable_nodes_) {
    bool changed = false;
    ForEachInput(*node, [&](const Value& input, Use) { changed |= stale[input.id]; });
    ForEachOutput(*node, [&](const Value& output) { stale[output.id] = changed; });
  }
  return stale;
}

absl::Status WeightCache::Prepare(const Snapshot& scope, PreparedWeights& next) const {
  LODE_ASSIGN_OR_RETURN(const Variables variables, FindVariables(scope));
  next.versions.reserve(variables_.size());
  for (const Value* value : variables_) next.versions.push_back(variables[value->id]->version);
  const std::vector<bool> stale = FindStale(next.versions);

  std::vector<int> uses(stale.size());
  for (const int slot : schedule_.prepared) {
    const int id = schedule_.slots[slot].value->id;
    uses[id] = stale[id];
  }
  Preparation preparation(variables);
  LODE_RETURN_IF_ERROR(preparation.Run(stable_nodes_, std::move(uses)));

  next.weights.reserve(schedule_.prepared.size());
  for (const int slot : schedule_.prepared) {
    const Value& value = *schedule_.slots[slot].value;
    const Place place = schedule_.BufferOf(slot).place;
    absl::StatusOr<Tensor> tensor =
        stale[value.id] ? preparation.Get(value) : latest_->weights[next.weights.size()].tensor;
    if ((place.is_gpu() || tensor->place().is_gpu()) && !schedule_.slots[slot].shape_only) {
      tensor = tensor->To(place);
    }
    LODE_RETURN_IF_ERROR(InContext(tensor.status(),
                                   place.is_gpu() ? "cannot upload '" : "cannot download '",
                                   value.name, "'"));
    const Scope::Variable* source = variables[BehindViews(value).id];
    next.weights.push_back(source != nullptr && source->tensor.data() == tensor->data()
                               ? Borrow(*tensor, source->tensor.memory())
                               : PreparedWeights::Weight{*std::move(tensor)});
  }
  return absl::OkStatus();
}

}  // namespace lode::internal
