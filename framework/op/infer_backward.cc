#include <deque>

#include "framework/base/status.h"
#include "framework/op/backward_slots.h"
#include "framework/op/call.h"

namespace lode {
namespace {

// The forward op's operands, kept so that a call allocates nothing.
struct ForwardCall {
  OperandTable table;
  std::deque<Operand> outputs;
};

absl::StatusOr<OpCall> InferForward(const OpDef& forward, const OpCall& backward_call) {
  thread_local ForwardCall kept;
  kept.table.Clear();
  for (int i = 0; i < std::ssize(forward.inputs) && forward.inputs[i].attr < 0; ++i) {
    for (Operand* input : backward_call.list(i)) kept.table.Add(input);
    kept.table.EndSlot();
  }
  kept.table.EndInputs();
  size_t used = 0;
  for (const SlotDef& slot : forward.outputs) {
    size_t count = 1;
    for (int i = 0; slot.list && i < backward_call.first_output; ++i) {
      if (ForwardName(forward.backward->inputs[i]) == slot.name)
        count = backward_call.list(i).size();
    }
    for (; count > 0; --count) {
      Operand& output =
          used < kept.outputs.size() ? kept.outputs[used] : kept.outputs.emplace_back();
      ++used;
      output.dtype = backward_call.operands[0]->dtype;
      output.lod = {};
      kept.table.Add(&output);
    }
    kept.table.EndSlot();
  }
  const OpCall call = kept.table.Call(backward_call.attrs, backward_call.scratch);
  LODE_RETURN_IF_ERROR(forward.infer(call));
  return call;
}

absl::Status CheckForwardOutputs(const OpDef& forward, const OpCall& call) {
  const absl::Span<const SlotDef> inputs = forward.backward->inputs;
  const bool exact = !forward.traits.data_dependent;
  int first = 0;
  for (const SlotDef& slot : forward.inputs) first += slot.attr < 0;
  bool all_known = exact;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    for (const Operand* input : call.list(i)) {
      const bool no_values = input->data == nullptr && input->numel() != 0;
      if (inputs[i].attr >= 0 && no_values) return absl::OkStatus();  // Not running.
      all_known &= input->shape.known() && input->lod.known() && !(inputs[i].host && no_values);
    }
  }
  LODE_ASSIGN_OR_RETURN(const OpCall inferred, InferForward(forward, call));
  for (int i = first; i < std::ssize(inputs) && inputs[i].attr < 0; ++i) {
    const OutputList given = call.list(i);
    const OutputList wanted =
        inferred.list(inferred.first_output + forward.OutputIndex(ForwardName(inputs[i])));
    LODE_REQUIRE(given.empty() || given.size() == wanted.size(), "slot ", inputs[i].name, " has ",
                 given.size(), " variables, but must have ", wanted.size());
    for (size_t k = 0; k < given.size(); ++k) {
      Shape shape = wanted[k]->shape;
      LODE_REQUIRE(!shape.too_deep(), "the result would have more than ", Shape::kMaxRank,
                   " dimensions");
      if (!exact && shape.rank() > 0) shape[0] = kUnknown;  // The kernel checks the rows.
      LODE_REQUIRE(shape.known() || !all_known, "its attributes give ", inputs[i].name,
                   " the shape ", shape, ", but must settle every size");
      LODE_REQUIRE(given[k]->dtype == wanted[k]->dtype && Compatible(given[k]->shape, shape),
                   "input ", inputs[i].name, " is ", given[k]->dtype, " ", given[k]->shape,
                   ", but must be ", wanted[k]->dtype, " ", shape);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status InferBackward(const OpDef& forward, const OpCall& call) {
  LODE_RETURN_IF_ERROR(CheckForwardOutputs(forward, call));
  const absl::Span<const SlotDef> outputs = forward.backward->outputs;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const OutputList gradients = call.list(call.first_output + i);
    const OutputList inputs = call.list(forward.InputIndex(ForwardName(outputs[i])));
    LODE_REQUIRE(gradients.empty() || gradients.size() == inputs.size(), "slot ", outputs[i].name,
                 " has ", gradients.size(), " variables, but must have ", inputs.size());
    for (size_t k = 0; k < gradients.size(); ++k) {
      LODE_REQUIRE(IsFloating(inputs[k]->dtype), "input ", ForwardName(outputs[i]), " is ",
                   inputs[k]->dtype, ", which has no gradient");
      gradients[k]->dtype = inputs[k]->dtype;
      gradients[k]->ShapeLike(*inputs[k]);
    }
  }
  return absl::OkStatus();
}

}  // namespace lode
