#include "executor/run/weight_cache.h"

#include <algorithm>
#include <string>
#include <unordered_map>

#include "absl/cleanup/cleanup.h"
#include "executor/compile/uses.h"
#include "framework/base/status.h"
#include "framework/graph/evaluate.h"
#include "framework/io/weights.h"

namespace lode::internal {

// The tensors of prepared values, while some of them are being made.
class WeightCache::Preparation {
 public:
  // Of the `nodes` that lead to a value with `uses`.
  Preparation(uint64_t version, Variables found, absl::Span<const Node* const> nodes,
              std::vector<int> uses)
      : scope_version(version), variables(std::move(found)), uses_(std::move(uses)) {
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      bool used = false;
      ForEachOutput(**node, [&](const Value& output) { used |= uses_[output.id] > 0; });
      if (!used) continue;
      to_run_.push_back(*node);
      ForEachInput(**node, [&](const Value& input, Use) { ++uses_[input.id]; });
    }
  }

  // Holds a variable's value itself, to drop it like any other.
  void Adopt(const Value& variable) { made_[variable.id] = variables[variable.id]->tensor; }

  // Drops each value after its last use, so that a chain of foldings does not hold a copy of the
  // weights for each link. After an error it can go on from the node that failed.
  absl::Status Run(RunContext& run) {
    // Or a series of failing runs could gather more than the limit.
    MemoryBudget& budget = run.budget;
    const size_t before = budget.taken;
    budget.taken = std::min(before + bytes_taken_, budget.limit);
    const absl::Cleanup note = [&] {
      bytes_taken_ = budget.taken - std::min(budget.taken, before);
    };
    while (!to_run_.empty()) {
      const Node& node = *to_run_.back();
      LODE_RETURN_IF_ERROR(node.Explain(RunNode(node)));
      ForEachInput(node, [&](const Value& input, Use) {
        if (--uses_[input.id] == 0) made_.erase(input.id);
      });
      to_run_.pop_back();
      LODE_RETURN_IF_ERROR(run.CheckDeadline());
    }
    return absl::OkStatus();
  }

  const Tensor& Get(const Value& value) const {
    if (value.source == Value::Source::kConstant) return value.constant;
    const auto made = made_.find(value.id);
    return made != made_.end() ? made->second : variables[value.id]->tensor;
  }

  const uint64_t scope_version;
  const Variables variables;
  std::vector<uint64_t> versions;  // Of WeightCache::variables_.
  std::vector<bool> stale;         // By value.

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

  std::vector<int> uses_;            // By value.
  std::vector<const Node*> to_run_;  // The next is last.
  std::unordered_map<int, Tensor> made_;
  size_t bytes_taken_ = 0;
};

namespace {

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

WeightCache::~WeightCache() = default;

absl::Status WeightCache::Freeze(const Snapshot& scope) {
  LODE_ASSIGN_OR_RETURN(const Variables found, FindVariables(scope));
  Snapshot& own = frozen_.emplace();
  for (const Value* value : variables_) own.variables.emplace(value->name, *found[value->id]);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const PreparedWeights>> WeightCache::Get(RunContext& run) {
  const std::lock_guard lock(mutex_);
  const Snapshot& scope = frozen_ ? *frozen_ : *run.scope;
  if (latest_ != nullptr && latest_->Suit(scope)) return latest_;
  if (pending_ == nullptr || pending_->scope_version != scope.version) {
    LODE_ASSIGN_OR_RETURN(pending_, Begin(scope));
    if (frozen_) frozen_->variables.clear();
  }
  LODE_RETURN_IF_ERROR(pending_->Run(run));
  LODE_ASSIGN_OR_RETURN(latest_, Collect(*pending_));
  pending_ = nullptr;
  return latest_;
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
  return Error(absl::StatusCode::kFailedPrecondition, "the scope has no value for ",
               QuoteSome(missing, /*shown=*/20),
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

absl::StatusOr<std::unique_ptr<WeightCache::Preparation>> WeightCache::Begin(
    const Snapshot& scope) const {
  LODE_ASSIGN_OR_RETURN(Variables variables, FindVariables(scope));
  std::vector<uint64_t> versions;
  versions.reserve(variables_.size());
  for (const Value* value : variables_) versions.push_back(variables[value->id]->version);
  std::vector<bool> stale = FindStale(versions);

  std::vector<int> uses(stale.size());
  for (const PlacedId placed : schedule_.prepared) {
    const int id = schedule_.values[placed].value->id;
    uses[id] = stale[id];
  }
  auto preparation = std::make_unique<Preparation>(scope.version, std::move(variables),
                                                   stable_nodes_, std::move(uses));
  preparation->versions = std::move(versions);
  preparation->stale = std::move(stale);
  if (frozen_) {
    for (const Value* value : variables_) preparation->Adopt(*value);
  }
  return preparation;
}

absl::StatusOr<std::shared_ptr<const PreparedWeights>> WeightCache::Collect(
    const Preparation& preparation) const {
  PreparedWeights next = {preparation.scope_version, frozen_.has_value(), preparation.versions};
  next.weights.reserve(schedule_.prepared.size());
  for (const PlacedId placed : schedule_.prepared) {
    const Value& value = *schedule_.values[placed].value;
    const Place place = schedule_.BufferOf(placed).place;
    absl::StatusOr<Tensor> tensor = preparation.stale[value.id]
                                        ? preparation.Get(value)
                                        : latest_->weights[next.weights.size()].tensor;
    if ((place.is_gpu() || tensor->place().is_gpu()) && !schedule_.values[placed].shape_only) {
      tensor = tensor->To(place);
    }
    LODE_RETURN_IF_ERROR(InContext(tensor.status(),
                                   place.is_gpu() ? "cannot upload '" : "cannot download '",
                                   value.name, "'"));
    const Scope::Variable* source =
        next.frozen ? nullptr : preparation.variables[BehindViews(value).id];
    next.weights.push_back(source != nullptr && source->tensor.data() == tensor->data()
                               ? Borrow(*tensor, source->tensor.memory())
                               : PreparedWeights::Weight{*std::move(tensor)});
  }
  return std::make_shared<const PreparedWeights>(std::move(next));
}

}  // namespace lode::internal
