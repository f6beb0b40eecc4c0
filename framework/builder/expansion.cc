// Building a composite, by appending the ops that its translation emits.
#include <algorithm>
#include <deque>

#include "framework/base/status.h"
#include "framework/builder/program_builder.h"
#include "framework/graph/translation.h"
#include "framework/op/attrs.h"
#include "framework/op/registry.h"
#include "framework/op/signature.h"

namespace lode {

// The translation sees made-up names, which stand for the variables in `vars`.
class ProgramBuilder::Expansion final : public Translation {
 public:
  Expansion(const OpDesc& op, ProgramBuilder& builder, std::map<std::string, Var>& vars)
      : Translation(op), builder_(builder), vars_(vars) {}

  const Operand* TypeOf(const std::string& variable) override {
    const Var& var = vars_[variable];
    return var.valid() ? &types_.emplace_back(lode::TypeOf(var.desc())) : nullptr;
  }

  std::string Temporary() override {
    return vars_.emplace(Cat("%", vars_.size()), Var()).first->first;
  }

 private:
  absl::Status Import(const OpDesc& op) override {
    const OpDef* def = FindOp(op.type);
    if (def == nullptr) return Expansion(op, builder_, vars_).Run(*FindAlias(op.type));
    ProgramBuilder::Inputs inputs;
    for (const auto& [slot, names] : op.inputs) {
      for (const std::string& name : names) inputs[slot].push_back(vars_[name]);
    }
    size_t list_size = 1;
    for (const auto& [slot, names] : op.outputs) list_size = std::max(list_size, names.size());
    LODE_ASSIGN_OR_RETURN(const Outputs outputs,
                          builder_.TryAppendOp(op.type, inputs, WithFileTypes(*def, op.attrs),
                                               static_cast<int>(list_size)));
    for (const auto& [slot, names] : op.outputs) {
      for (size_t i = 0; i < names.size(); ++i)
        vars_[names[i]] = outputs[def->OutputIndex(slot)][i];
    }
    return absl::OkStatus();
  }

  ProgramBuilder& builder_;
  std::map<std::string, Var>& vars_;
  std::deque<Operand> types_;
};

absl::StatusOr<ProgramBuilder::Outputs> ProgramBuilder::Expand(const AliasDef& composite,
                                                               const Inputs& inputs,
                                                               AttrMap attrs) {
  OpDesc op = {std::string(composite.type), {}, {}, std::move(attrs)};
  std::map<std::string, Var> vars;
  for (const auto& [slot, given] : inputs) {
    for (const Var& var : given) {
      LODE_RETURN_IF_ERROR(CheckOwn(var));
      vars[op.inputs[slot].emplace_back(var.name())] = var;
    }
  }
  for (const SlotDef& slot : composite.outputs)
    op.outputs[std::string(slot.name)] = {Cat("%", slot.name)};
  LODE_RETURN_IF_ERROR(Expansion(op, *this, vars).Run(composite));
  Outputs outputs;
  for (const SlotDef& slot : composite.outputs) outputs.push_back({vars[Cat("%", slot.name)]});
  return outputs;
}

}  // namespace lode
