// Inferring and running one op, the same way for the builder, the compiler and the runner.
#pragma once

#include <vector>

#include <stdexcept>
#include "absl/status/status.h"
#include "framework/op/op_def.h"

namespace lode {

// The arrays that an OpCall points to.
class OperandTable {
 public:
  // Add each slot's operands in turn, ending each slot, and the inputs before the first output.
  void Add(Operand* operand) { operands_.push_back(operand); }
  void EndSlot() { slot_starts_.push_back(static_cast<int>(operands_.size())); }
  void EndInputs() { first_output_ = static_cast<int>(slot_starts_.size()) - 1; }

  void Clear() {
    operands_.clear();
    slot_starts_.resize(1);
  }

  OpCall Call(void* attrs, Scratch* scratch) const {
    return {operands_.data(), slot_starts_.data(), first_output_, attrs, scratch};
  }

 private:
  std::vector<Operand*> operands_;
  std::vector<int> slot_starts_ = {0};
  int first_output_ = 0;
};

// Checks how many variables an op has in a slot.
absl::Status CheckSlotSize(const SlotDef& slot, size_t count);

// Checks the inputs' dtypes and LoDs against the schema, as InferOp does first.
absl::Status CheckInputs(const OpDef& def, const OpCall& call);

// Checks the inputs against the schema, writes attributes that come from tensors into `call.attrs`,
// and gives each output its dtype, shape and LoD. An output starts with the first input's dtype and
// no LoD, and loses a LoD that does not fit its rows.
absl::Status InferOp(const OpDef& def, const OpCall& call);

// The inference of an op that a schema's `backward` declares. Its kernel trusts the sizes of the
// forward op's outputs and their gradients, so they are checked against what `forward` infers.
absl::Status InferBackward(const OpDef& forward, const OpCall& call);

// All of an op's outputs, slot after slot.
inline OutputList AllOutputs(const OpDef& def, const OpCall& call) {
  const int* starts = call.slot_starts + call.first_output;
  return absl::MakeSpan(call.operands + starts[0], call.operands + starts[def.outputs.size()]);
}

// Calls an op's function, and gives what RefuseDType throws as an error.
template <class Function>
absl::Status CatchRefusal(Function&& function) try {
  return function();
} catch (const std::domain_error& refusal) {
  return absl::UnimplementedError(refusal.what());
}

// Runs the tuned kernel if that is allowed and fits, else the plain one. For a view, copies.
absl::Status RunOnCpu(const OpDef& def, const OpCall& call, bool tuned);

}  // namespace lode
