#include "framework/op/signature.h"

#include <algorithm>

#include "framework/base/status.h"
#include "framework/op/attrs.h"

namespace lode {

OperandTable Signature::Table() {
  OperandTable table;
  for (OperandsBySlot* slots : {&inputs, &outputs}) {
    if (slots == &outputs) table.EndInputs();
    for (std::vector<Operand>& slot : *slots) {
      for (Operand& operand : slot) table.Add(&operand);
      table.EndSlot();
    }
  }
  return table;
}

absl::Status Signature::Infer(const OpDef& def, const AttrMap& attrs) {
  LODE_ASSIGN_OR_RETURN(const BoundAttrs bound, BindAttrs(def, attrs));
  Scratch scratch;
  const OperandTable table = Table();
  const OpCall call = table.Call(bound.get(), &scratch);
  LODE_RETURN_IF_ERROR(InferOp(def, call));
  // A type lasts as long as its plan, and no limit on memory covers it.
  constexpr int64_t kMaxSequencesKept = 1 << 12;
  for (Operand* output : AllOutputs(def, call)) {
    // The rows that inference gave such an op are only an upper bound.
    if (def.traits.data_dependent && output->rank() > 0) output->shape[0] = kUnknown;
    LoD& lod = output->lod;
    if (def.traits.data_dependent || (!lod.empty() && lod.sequences() > kMaxSequencesKept)) {
      lod = LoD::Unknown(lod.levels());
    }
    LODE_RETURN_IF_ERROR(CheckKnownSizes(*output));
  }
  return absl::OkStatus();
}

absl::Status CheckKnownSizes(const Operand& type) {
  Shape least = type.shape;
  for (int axis = 0; axis < least.rank(); ++axis) least[axis] = std::max<int64_t>(least[axis], 0);
  LODE_REQUIRE(least.too_deep() || ByteSize(type.dtype, least).ok(), "shape ", type.shape,
               " is too large for any memory");
  return ByteSize(type.dtype, least).status();
}

Operand TypeOf(const VarDesc& var) {
  Operand type;
  type.dtype = var.dtype;
  type.shape = var.shape;
  type.lod = LoD::Unknown(var.shape.rank() > 0 ? var.lod_level : 0);  // A scalar has no rows.
  return type;
}

absl::StatusOr<std::vector<std::vector<std::string>>> InputNames(const OpDef& def,
                                                                 const OpDesc& op) {
  std::vector<std::vector<std::string>> names(def.inputs.size());
  for (const auto& [slot, vars] : op.inputs) {
    if (vars.empty()) continue;
    const int index = def.InputIndex(slot);
    if (index < 0) {
      return Error(absl::StatusCode::kUnimplemented, "Lode does not implement the input ", slot);
    }
    names[index] = vars;
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const auto attr = op.attrs.find(def.inputs[i].name);
    if (attr != op.attrs.end() && attr->second.names_variables()) names[i] = attr->second.strings;
    LODE_RETURN_IF_ERROR(CheckSlotSize(def.inputs[i], names[i].size()));
    // Compiling an op can take time in the square of this.
    constexpr size_t kMaxListed = 1 << 14;
    LODE_REQUIRE(names[i].size() <= kMaxListed, "slot ", def.inputs[i].name, " has ",
                 names[i].size(), " variables, but takes at most ", kMaxListed,
                 "; combine them in stages");
  }
  return names;
}

absl::StatusOr<OperandsBySlot> InferOutputs(const Program& program, int block,
                                            const TensorMap& constants, const OpDef& def,
                                            const OpDesc& op, int list_size) {
  LODE_ASSIGN_OR_RETURN(const auto input_names, InputNames(def, op));
  Signature signature;
  for (const std::vector<std::string>& names : input_names) {
    std::vector<Operand>& slot = signature.inputs.emplace_back();
    for (const std::string& name : names) {
      const VarDesc* var = program.FindVar(name, block);
      LODE_REQUIRE(var != nullptr, "there is no variable '", name, "'");
      slot.push_back(TypeOf(*var));
      if (const auto known = constants.find(name); known != constants.end())
        slot.back().View(known->second);
    }
  }
  LODE_REQUIRE(list_size > 0, "asked for ", list_size, " outputs, but an op gives at least one");
  for (const SlotDef& slot : def.outputs) signature.outputs.emplace_back(slot.list ? list_size : 1);
  LODE_RETURN_IF_ERROR(signature.Infer(def, op.attrs));
  return std::move(signature.outputs);
}

}  // namespace lode
