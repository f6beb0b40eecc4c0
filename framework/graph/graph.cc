#include "framework/graph/graph.h"

#include <algorithm>

#include <unordered_set>
#include "absl/container/inlined_vector.h"
#include "framework/base/check.h"
#include "framework/base/status.h"
#include "framework/device/memory_use.h"
#include "framework/graph/communication.h"
#include "framework/graph/evaluate.h"
#include "framework/op/registry.h"
#include "framework/op/signature.h"

namespace lode {
namespace {

// Larger results wait for the first call, so that compiling stays quick.
constexpr int64_t kMaxConstantElements = 1 << 12;
constexpr size_t kMaxBytesToFold = 1 << 20;

template <class Predicate>
bool AllValues(const Node::Slots& slots, Predicate holds) {
  return std::all_of(slots.begin(), slots.end(), [&](const std::vector<Value*>& slot) {
    return std::all_of(slot.begin(), slot.end(), holds);
  });
}

bool HasEffects(const Node& node) {
  return node.def->traits.random || node.def->traits.control || node.def->traits.collective;
}

void PassOnInvariance(const Node& node) {
  const bool reads_invariant =
      !AllValues(node.inputs, [](const Value* input) { return !input->invariant; });
  const bool invariant =
      reads_invariant && !HasEffects(node) && !node.def->traits.data_dependent &&
      AllValues(node.inputs, [](const Value* input) { return input->invariant || input->stable; });
  for (const std::vector<Value*>& slot : node.outputs) {
    for (Value* output : slot) output->invariant = invariant;
  }
}

bool IsUnused(const Value* value) { return value->readers.empty() && value->exports == 0; }

// A failure leaves the outputs untyped. It is reported when the op runs, with the real sizes. The
// importer types the outputs of an op that has a body.
void InferTypes(const Node& node) {
  const bool control = node.def->traits.control;
  const auto has_type = [&](const Value* value) {
    return value->typed || (control && value->undefined);
  };
  if (node.body != nullptr || !AllValues(node.inputs, has_type)) return;
  Signature signature;
  for (const std::vector<Value*>& slot : node.inputs) {
    std::vector<Operand>& operands = signature.inputs.emplace_back();
    for (const Value* value : slot) {
      if (value->typed) operands.push_back(value->type);
    }
    if (!CheckSlotSize(node.def->inputs[signature.inputs.size() - 1], operands.size()).ok()) return;
  }
  for (const std::vector<Value*>& slot : node.outputs) signature.outputs.emplace_back(slot.size());
  if (!signature.Infer(*node.def, node.attrs).ok()) return;
  for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
    for (size_t i = 0; i < node.outputs[slot].size(); ++i) {
      node.outputs[slot][i]->type = signature.outputs[slot][i];
      node.outputs[slot][i]->typed = true;
    }
  }
}

void MakeConstant(Value& value, Tensor tensor) {
  value.source = Value::Source::kConstant;
  value.constant = std::move(tensor);
  value.type.View(value.constant);
  value.typed = value.stable = true;
}

bool FoldToConstants(const Node& node) {
  const auto is_constant = [](const Value* value) {
    return value->source == Value::Source::kConstant;
  };
  const auto is_small = [](const Value* value) {
    return value->typed && value->type.shape.known() && value->type.lod.known() &&
           value->type.numel() <= kMaxConstantElements;
  };
  if (!AllValues(node.inputs, is_constant) || !AllValues(node.outputs, is_small)) return false;
  internal::MemoryBudget budget = {kMaxBytesToFold};
  const internal::ScopedBudget within(&budget);
  const auto results = Evaluate(node, [](const Value& value) { return value.constant; });
  if (!results.ok()) return false;
  auto result = results->begin();
  for (const std::vector<Value*>& slot : node.outputs) {
    for (Value* value : slot) MakeConstant(*value, *result++);
  }
  return true;
}

}  // namespace

const Value& BehindViews(const Value& value) {
  const Value* viewed = &value;
  while (viewed->producer != nullptr && viewed->producer->def->traits.view) {
    viewed = viewed->producer->inputs[0][0];
  }
  return *viewed;
}

const Value& WeightBehind(const Value& value) {
  const Value* source = &value;
  while (source->stable && source->producer != nullptr && !source->producer->inputs.empty() &&
         !source->producer->inputs[0].empty()) {
    source = source->producer->inputs[0][0];
  }
  return *source;
}

void Node::TakeOriginsOf(const std::vector<Node*>& chain) {
  for (const Node* link : chain) {
    origins.insert(origins.end(), link->origins.begin(), link->origins.end());
    precision = std::max(precision, link->precision);
  }
  std::sort(origins.begin(), origins.end());
  origins.erase(std::unique(origins.begin(), origins.end()), origins.end());
}

bool Node::IsVariantOf(std::string_view type) const { return def->entry == FindOp(type)->entry; }

Value* Node::input(std::string_view slot) const {
  const int index = def->InputIndex(slot);
  LODE_CHECK(index >= 0, def->type, " has no input ", slot);
  return inputs[index].empty() ? nullptr : inputs[index][0];
}

bool Node::has_run_time_attrs() const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (def->inputs[i].attr >= 0 && !inputs[i].empty()) return true;
  }
  return false;
}

absl::Status Node::Explain(const absl::Status& error) const {
  if (error.ok()) return error;
  constexpr int kMaxNames = 6;
  std::string feeds;
  std::string names;
  int count = 0;
  for (const std::vector<Value*>& slot : inputs) {
    for (const Value* value : slot) {
      if (++count > kMaxNames) break;
      if (const Value& source = BehindViews(*value); source.source == Value::Source::kFeed) {
        feeds += Cat(feeds.empty() ? "" : ", ", "feed '", source.name, "'");
      }
      names += Cat(count == 1 ? ", reading '" : ", '", value->name, "'");
    }
  }
  const std::string op = origins.empty() ? std::string(def->type)
                                         : Cat("op ", origins[0].index, ", ", origins[0].type);
  return Error(error.code(), feeds, feeds.empty() ? "" : ": ", error.message(), " (in ", op, names,
               count > kMaxNames ? ", ...)" : ")");
}

bool Graph::KeepsFp32(const std::vector<Node*>& layer) const {
  return std::ranges::any_of(layer, [&](const Node* node) {
    return std::ranges::any_of(node->origins,
                               [&](const Origin& op) { return kept_in_fp32_.contains(op.index); });
  });
}

void Graph::ForEach(absl::FunctionRef<void(Node&)> visit) {
  for (Node& node : nodes_) {
    if (!node.dead) visit(node);
  }
}

void Graph::ForEach(std::string_view type, absl::FunctionRef<void(Node&)> visit) {
  ForEach([&](Node& node) {
    if (node.Is(type)) visit(node);
  });
}

Node* Graph::SoleReader(const Node& node) {
  const Value* value = node.output();
  if (value == nullptr || value->exports > 0 || value->readers.size() != 1) return nullptr;
  // Fused with such a reader, the node would run in every iteration.
  if (value->invariant &&
      !AllValues(value->readers[0]->outputs, [](const Value* output) { return output->invariant; }))
    return nullptr;
  return value->readers[0]->place == node.place ? value->readers[0] : nullptr;
}

Value* Graph::NewValue(std::string name, Value::Source source) {
  Value& value = values_.emplace_back();
  value.id = static_cast<int>(values_.size()) - 1;
  value.name = std::move(name);
  value.source = source;
  if (source == Value::Source::kFeed) feeds_.push_back(&value);
  return &value;
}

Value* Graph::AddConstant(Tensor tensor) {
  Value* value = NewValue("constant");
  MakeConstant(*value, std::move(tensor));
  return value;
}

absl::Status Graph::Add(Node node, bool foldable, Node* anchor) {
  LODE_ASSIGN_OR_RETURN(node.bound_attrs, BindAttrs(*node.def, node.attrs));
  InferTypes(node);
  PassOnInvariance(node);
  node.stable = fold_ && foldable && !HasEffects(node) &&
                AllValues(node.inputs, [](const Value* value) { return value->stable; });
  if (node.stable && FoldToConstants(node)) return absl::OkStatus();

  const auto position = nodes_.insert(anchor ? anchor->position_ : nodes_.end(), std::move(node));
  Node& added = *position;
  added.position_ = position;
  for (const std::vector<Value*>& slot : added.inputs) {
    for (Value* value : slot) value->readers.push_back(&added);
  }
  for (const std::vector<Value*>& slot : added.outputs) {
    for (Value* value : slot) {
      value->producer = &added;
      value->stable = added.stable;
    }
  }
  return absl::OkStatus();
}

Value* Graph::Insert(Node& anchor, std::string_view type, const NamedInputs& inputs,
                     AttrMap attrs) {
  Node node;
  node.def = FindOp(type);
  LODE_CHECK(node.def != nullptr, type);
  node.inputs.resize(node.def->inputs.size());
  std::string name = Cat(type, "(");
  for (const auto& [slot, values] : inputs) {
    const int index = node.def->InputIndex(slot);
    LODE_CHECK(index >= 0, type, " has no input ", slot);
    for (Value* value : values) {
      if (value == nullptr) continue;
      if (name.back() == '(') name += value->name;
      node.inputs[index].push_back(value);
    }
  }
  for (const SlotDef& slot : node.def->outputs) {
    node.outputs.emplace_back();
    if (!slot.optional || node.outputs.size() == 1) node.outputs.back() = {NewValue(name + ")")};
  }
  node.attrs = std::move(attrs);
  node.guard = anchor.guard;
  node.place = anchor.place;
  node.reason = anchor.reason;
  Value* output = node.output();
  const absl::Status added = Add(std::move(node), /*foldable=*/true, &anchor);
  LODE_CHECK(added.ok(), type, ": ", added);
  return output;
}

Value* Graph::Fuse(const std::vector<Node*>& chain, std::string_view type,
                   const NamedInputs& inputs, AttrMap attrs) {
  Value* fused = Insert(*chain.back(), type, inputs, std::move(attrs));
  if (fused->producer != nullptr) fused->producer->TakeOriginsOf(chain);
  fused->name = chain.back()->output()->name;
  Replace(chain.back()->output(), fused);
  return fused;
}

void Graph::Replace(Value* old_value, Value* new_value) {
  ++revision_;
  for (Node* reader : std::exchange(old_value->readers, {})) {
    for (std::vector<Value*>& slot : reader->inputs) {
      std::replace(slot.begin(), slot.end(), old_value, new_value);
    }
    new_value->readers.push_back(reader);
  }
  if (old_value->exports > 0) {
    // Reports name a result as its caller does.
    if (new_value->producer != nullptr && new_value->exports == 0)
      new_value->name = old_value->name;
    new_value->exports += std::exchange(old_value->exports, 0);
    std::replace(fetches_.begin(), fetches_.end(), old_value, new_value);
    for (auto& [name, value] : scope_writes_) value = value == old_value ? new_value : value;
  }
  KillIfUnused(old_value->producer);
}

bool Graph::ComputeBefore(Node& anchor, const std::vector<Value*>& values) {
  std::unordered_set<const Value*> needed(values.begin(), values.end());
  std::vector<Node*> moved;
  for (auto node = nodes_.end(); node != anchor.position_;) {
    --node;
    if (AllValues(node->outputs, [&](const Value* output) { return !needed.contains(output); }))
      continue;
    if (node == anchor.position_ || HasEffects(*node)) return false;
    moved.push_back(&*node);
    for (const std::vector<Value*>& slot : node->inputs) needed.insert(slot.begin(), slot.end());
  }
  for (auto node = moved.rbegin(); node != moved.rend(); ++node)
    nodes_.splice(anchor.position_, nodes_, (*node)->position_);
  return true;
}

void Graph::FindInvariants() {
  for (size_t i = 0; i < feeds_.size(); ++i) {
    const Value* next = i < fetches_.size() ? fetches_[i] : feeds_[i];
    while (next->producer != nullptr && next->producer->Is("assign"))
      next = next->producer->inputs[0][0];
    feeds_[i]->invariant = next == feeds_[i];
  }
  for (const Node& node : nodes_) PassOnInvariance(node);
}

void Graph::KillIfUnused(Node* node) {
  for (absl::InlinedVector<Node*, 8> pending = {node}; !pending.empty();) {
    node = pending.back();
    pending.pop_back();
    if (node == nullptr || node->dead || !AllValues(node->outputs, IsUnused)) continue;
    if (Communicates(*node)) continue;  // Another rank may fetch what this one does not.
    node->dead = true;
    for (const std::vector<Value*>& slot : node->inputs) {
      for (Value* value : slot) {
        value->readers.erase(std::find(value->readers.begin(), value->readers.end(), node));
        pending.push_back(value->producer);
      }
    }
  }
}

void Graph::AddFetch(Value* value) {
  ++value->exports;
  fetches_.push_back(value);
}

void Graph::AddScopeWrite(std::string name, Value* value) {
  ++value->exports;
  scope_writes_.emplace_back(std::move(name), value);
}

void Graph::Prune() {
  // Taking readers out of a value's list one by one would be quadratic, so they are first counted.
  std::vector<size_t> dead_reads(values_.size());
  std::vector<Value*> read_by_dead;
  const auto is_unused = [&](const Value* value) {
    return value->exports == 0 && value->readers.size() == dead_reads[value->id];
  };
  std::list<Node> dead;
  // Backwards, so that one pass finds each node's readers settled.
  for (auto node = nodes_.end(); node != nodes_.begin();) {
    --node;
    if (!node->dead && AllValues(node->outputs, is_unused) && !Communicates(*node)) {
      node->dead = true;
      for (const std::vector<Value*>& slot : node->inputs) {
        for (Value* value : slot) {
          if (dead_reads[value->id]++ == 0) read_by_dead.push_back(value);
        }
      }
    }
    for (size_t i = 0; i < node->outputs.size(); ++i) {
      std::vector<Value*>& slot = node->outputs[i];
      if (node->dead || (node->def->outputs[i].optional && std::ranges::all_of(slot, is_unused))) {
        for (Value* value : std::exchange(slot, {})) value->producer = nullptr;
      }
    }
    if (node->dead) dead.splice(dead.end(), nodes_, node++);
  }
  for (Value* value : read_by_dead) {
    std::erase_if(value->readers, [](const Node* reader) { return reader->dead; });
  }
}

}  // namespace lode
