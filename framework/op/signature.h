// Inference on types alone, for ops that are not about to run.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "framework/op/call.h"
#include "framework/op/op_def.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode {

using OperandsBySlot = std::vector<std::vector<Operand>>;

// An op's operands, owned, by slot.
struct Signature {
  OperandsBySlot inputs;
  OperandsBySlot outputs;

  // Points into this.
  OperandTable Table();
  // Fills in `outputs`, which must have their final counts.
  absl::Status Infer(const OpDef& def, const AttrMap& attrs);
};

// What a declaration says of a variable's values.
Operand TypeOf(const VarDesc& var);

// Holds the sizes that are known to the limits of any tensor, so that arithmetic on them is safe.
absl::Status CheckKnownSizes(const Operand& type);

// The names in each of an op's input slots, in the schema's order, checked for number.
absl::StatusOr<std::vector<std::vector<std::string>>> InputNames(const OpDef& def,
                                                                 const OpDesc& op);

// The types of the outputs of an op in `block`, whose list slots have `list_size` each. Inference
// sees the values of the variables in `constants`.
absl::StatusOr<OperandsBySlot> InferOutputs(const Program& program, int block,
                                            const TensorMap& constants, const OpDef& def,
                                            const OpDesc& op, int list_size);

}  // namespace lode
