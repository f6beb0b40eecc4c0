// Expanding a composite while a program is read, so that the program can be saved for Paddle 2.6.
#include <deque>

#include "framework/graph/translation.h"
#include "framework/io/pir/translator.h"
#include "framework/op/attrs.h"
#include "framework/op/registry.h"
#include "framework/op/signature.h"

namespace lode::pir {

class Translator::Expansion final : public Translation {
 public:
  Expansion(const OpDesc& op, Translator& translator) : Translation(op), translator_(translator) {}

  const lode::Operand* TypeOf(const std::string& variable) override {
    const VarDesc* var = translator_.program_.FindVar(variable, translator_.block_);
    return var != nullptr ? &types_.emplace_back(lode::TypeOf(*var)) : nullptr;
  }

  std::string Temporary() override { return *untyped_.insert(translator_.Temporary({})).first; }

 private:
  absl::Status Import(const OpDesc& op) override {
    const OpDef& def = *FindOp(op.type);
    LODE_ASSIGN_OR_RETURN(const OperandsBySlot outputs,
                          InferOutputs(translator_.program_, translator_.block_, {}, def, op, 1));
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      const auto named = op.outputs.find(std::string(def.outputs[slot].name));
      if (named == op.outputs.end() || outputs[slot].empty()) continue;
      const std::string& name = named->second.front();
      if (!untyped_.contains(name)) continue;
      VarDesc& var = translator_.program_.blocks[translator_.block_].vars[name];
      var.dtype = outputs[slot][0].dtype;
      var.shape = outputs[slot][0].shape;
    }
    translator_.Emit(OpDesc{op.type, op.inputs, op.outputs, WithFileTypes(def, op.attrs)});
    return translator_.status();
  }

  Translator& translator_;
  std::set<std::string> untyped_;
  std::deque<lode::Operand> types_;
};

void Translator::EmitExpanded(const OpDesc& composite) {
  if (status_.ok()) Fail(Expansion(composite, *this).Run(*FindComposite(composite.type)));
}

}  // namespace lode::pir
