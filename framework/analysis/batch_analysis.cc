#include "framework/analysis/batch_analysis.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/numbers.h"
#include "framework/analysis/dependencies.h"
#include "framework/base/status.h"
#include "framework/op/attrs.h"
#include "framework/op/registry.h"
#include "framework/op/signature.h"

namespace lode::internal {
namespace {

// Takes every input as a whole, so that no output varies.
BatchEffect WholeEffect(const OpDesc& op,
                        absl::FunctionRef<BatchFacts(std::string_view)> facts_of) {
  BatchEffect effect;
  BlockUsage usage;
  NoteUsage(op, usage);
  for (const auto& [name, count] : usage.reads) {
    const BatchLayout layout = facts_of(name).layout;
    if (layout.varies()) effect.whole_inputs.insert(name);
    if (layout.has_examples()) effect.mixing = Mixing::kOther;
  }
  for (const std::string& name : usage.writes) effect.outputs[name] = {};
  return effect;
}

// The number that a fill_constant gives, if it is one integer, as the entries of a shape are.
std::optional<int64_t> IntegerFilledBy(const OpDesc& op, const VarDesc* var) {
  if (op.type != "fill_constant" || var == nullptr || var->persistable || IsFloating(var->dtype) ||
      var->shape.numel() != 1 ||
      std::ranges::any_of(op.inputs, [](const auto& slot) { return !slot.second.empty(); })) {
    return std::nullopt;
  }
  double value = 0;
  if (const auto given = op.attrs.find("value"); given != op.attrs.end()) {
    const Attribute& number = given->second;
    if (number.floats.size() + number.ints.size() != 1) return std::nullopt;
    value = number.floats.empty() ? static_cast<double>(number.ints[0]) : number.floats[0];
  }
  const auto text = op.attrs.find("str_value");
  const bool spelt = text != op.attrs.end() && text->second.strings.size() == 1 &&
                     !text->second.strings[0].empty();
  if (spelt && !absl::SimpleAtod(text->second.strings[0], &value)) return std::nullopt;
  return std::abs(value) < 0x1p53 ? std::optional(static_cast<int64_t>(value)) : std::nullopt;
}

}  // namespace

BatchEffect EffectOf(const Program& program, int block, const OpDesc& op,
                     absl::FunctionRef<BatchFacts(std::string_view name)> facts_of) {
  const OpDef* def = FindOp(op.type);
  if (def == nullptr || def->follow_batch == nullptr) return WholeEffect(op, facts_of);
  const auto attrs = BindAttrs(*def, op.attrs);
  const auto input_names = InputNames(*def, op);
  if (!attrs.ok() || !input_names.ok()) return WholeEffect(op, facts_of);

  BatchCall call = {*def, attrs->get()};
  bool declared = true;
  const auto describe = [&](const std::string& name, const BatchFacts& facts) {
    const VarDesc* var = program.FindVar(name, block);
    declared &= var != nullptr;
    return var == nullptr ? BatchOperand()
                          : BatchOperand{var->name,          var->dtype,   var->shape,
                                         var->lod_level > 0, facts.layout, facts.constant};
  };
  for (const std::vector<std::string>& names : *input_names) {
    std::vector<BatchOperand>& slot = call.inputs.emplace_back();
    for (const std::string& name : names) slot.push_back(describe(name, facts_of(name)));
  }
  for (const SlotDef& slot : def->outputs) {
    std::vector<BatchOperand>& outputs = call.outputs.emplace_back();
    const auto names = op.outputs.find(slot.name);
    if (names == op.outputs.end() || WrittenOutput(*def, op, slot.name) < 0) continue;
    for (const std::string& name : names->second) outputs.push_back(describe(name, {}));
  }
  if (!declared || call.outputs[0].empty()) return WholeEffect(op, facts_of);
  def->follow_batch(call);

  BatchEffect effect = {call.mixing};
  for (const std::vector<BatchOperand>& slot : call.inputs) {
    for (const BatchOperand& input : slot) {
      if (input.followed || !input.layout.varies()) continue;
      effect.whole_inputs.emplace(input.name);
      if (input.has_examples()) effect.mixing = Mixing::kOther;
    }
  }
  if (effect.mixing == Mixing::kOther) {
    effect = WholeEffect(op, facts_of);
    if (call.sized_like == nullptr) return effect;
    effect.sized_like = call.sized_like->name;
  }
  for (const std::vector<BatchOperand>& slot : call.outputs) {
    for (const BatchOperand& output : slot) {
      // The declaration of an array says nothing certain of its elements.
      const bool fits = output.axis() < output.rank() || def->traits.control;
      if (!fits || output.axis() < kNoAxis) return WholeEffect(op, facts_of);
      effect.outputs[std::string(output.name)] = output.layout;
    }
  }
  return effect;
}

absl::StatusOr<BatchAnalysis> BatchAnalysis::Of(const Program& program) {
  BatchAnalysis analysis(program);
  for (const VarDesc* weight : program.Weights()) {
    if (std::ranges::count(program.feeds, weight->name) == 0) analysis.whole_.insert(weight->name);
  }
  // Taking a variable as a whole changes all that follows from it, so the analysis starts again.
  for (size_t wholes = -1; wholes != analysis.whole_.size();) {
    wholes = analysis.whole_.size();
    LODE_RETURN_IF_ERROR(analysis.StartFromFeeds());
    // A loop may read what only a later op writes.
    do {
      analysis.changed_ = false;
      analysis.Visit(0, nullptr);
    } while (analysis.changed_ && wholes == analysis.whole_.size());
  }
  return analysis;
}

absl::Status BatchAnalysis::StartFromFeeds() {
  facts_.clear();
  for (const std::string& name : program_->feeds) {
    const VarDesc* feed = program_->FindVar(name);
    if (feed == nullptr || feed->shape.known()) continue;
    const Shape& shape = feed->shape;
    const int axis = std::ranges::find_if_not(shape, Known) - shape.begin();
    LODE_REQUIRE(axis == 0 || shape.With(axis, 1).known(), "input '", name, "' has shape ", shape,
                 ", which leaves open where its examples are; put them along its first axis");
    LODE_REQUIRE(!whole_.contains(name), "input '", name,
                 "' is overwritten with a value that does not have its examples in the same place; "
                 "write that to another variable");
    facts_[name].layout.axis = axis;
  }
  return absl::OkStatus();
}

BatchFacts BatchAnalysis::FactsOf(std::string_view variable) const {
  const auto facts = facts_.find(variable);
  return facts != facts_.end() ? facts->second : BatchFacts();
}

BatchEffect BatchAnalysis::EffectOf(int block, const OpDesc& op) const {
  const auto facts_of = [this](std::string_view name) { return FactsOf(name); };
  BatchEffect effect = internal::EffectOf(*program_, block, op, facts_of);
  const bool splits_a_whole = std::ranges::any_of(effect.outputs, [&](const auto& output) {
    return output.second.varies() && whole_.contains(output.first);
  });
  return splits_a_whole ? WholeEffect(op, facts_of) : effect;
}

// `mixed_by` is that of the conditions under which the block runs.
void BatchAnalysis::Visit(int block, const OpDesc* mixed_by) {
  for (const OpDesc& op : program_->blocks[block].ops) {
    if (const std::optional<int64_t> body = SubBlockOf(op)) {
      const std::string& condition = op.inputs.at(std::string(FindOp(op.type)->inputs[0].name))[0];
      if (FactsOf(condition).layout.varies()) whole_.insert(condition);
      Visit(static_cast<int>(*body), mixed_by != nullptr ? mixed_by : FactsOf(condition).mixed_by);
      continue;
    }
    const BatchEffect effect = EffectOf(block, op);
    BlockUsage usage;
    NoteUsage(op, usage);
    const OpDesc* cause = mixed_by;
    for (const auto& [name, count] : usage.reads) {
      if (cause == nullptr) cause = FactsOf(name).mixed_by;
    }
    if (cause == nullptr && (effect.mixing != Mixing::kNone || !effect.whole_inputs.empty())) {
      cause = &op;
    }
    // An array cannot be joined where it is read, nor can a branch's result that may have no value.
    for (const std::string& name : effect.whole_inputs) {
      const VarDesc* var = program_->FindVar(name, block);
      const bool is_feed = std::ranges::count(program_->feeds, name) > 0;
      if ((op.type == "select_input" && !is_feed) ||
          (var != nullptr && var->kind == VarKind::kTensorArray)) {
        whole_.insert(name);
      }
    }
    for (const auto& [name, layout] : effect.outputs) {
      Record(name, {layout, IntegerFilledBy(op, program_->FindVar(name, block)), cause});
    }
  }
}

void BatchAnalysis::Record(const std::string& name, const BatchFacts& facts) {
  const auto [entry, is_new] = facts_.emplace(name, facts);
  BatchFacts& known = entry->second;
  changed_ |= is_new;
  if (known.layout != facts.layout) whole_.insert(name);
  if (known.constant && known.constant != facts.constant) {
    known.constant.reset();
    changed_ = true;
  }
  if (known.mixed_by == nullptr && facts.mixed_by != nullptr) {
    known.mixed_by = facts.mixed_by;
    changed_ = true;
  }
}

}  // namespace lode::internal
