#include "framework/op/call.h"

#include <algorithm>
#include <cstring>

#include "framework/base/status.h"
#include "framework/op/attrs.h"

namespace lode {
namespace {

// Also returns the first input's dtype.
absl::Status CheckInputs(const OpDef& def, const OpCall& call, DType& first_dtype) {
  for (int i = 0; i < std::ssize(def.inputs); ++i) {
    const SlotDef& slot = def.inputs[i];
    for (const Operand* input : call.list(i)) {
      if (input == call.operands[0] && i == 0 && slot.attr < 0) first_dtype = input->dtype;
      LODE_REQUIRE(slot.dtypes.empty() || slot.dtypes.contains(input->dtype), "input ", slot.name,
                   " is ", input->dtype, ", but must be ", slot.dtypes, "; cast it first");
      LODE_REQUIRE((i > 0 && !slot.dtypes.empty()) || slot.attr >= 0 || input->dtype == first_dtype,
                   "input ", slot.name, " is ", input->dtype, ", but ", def.inputs[0].name, " is ",
                   first_dtype, "; cast one of them so that they agree");
      LODE_REQUIRE(!slot.needs_lod || !input->lod.empty(), "input ", slot.name,
                   " has no LoD, but must be a batch of sequences; give it offsets");
    }
  }
  return absl::OkStatus();
}

using MakeUpEntry = int64_t (*)(int64_t position);

// Sets `guessed` if an attribute had to be made up.
absl::Status SetRunTimeAttrs(const OpDef& def, const OpCall& call, MakeUpEntry make_up,
                             bool& guessed) {
  for (int i = 0; i < std::ssize(def.inputs); ++i) {
    if (def.inputs[i].attr < 0 || call.list(i).empty()) continue;
    const AttrDef& attr = def.attrs[def.inputs[i].attr];
    const MakeUpEntry mark = [](int64_t) { return kUnknownEntry; };
    LODE_RETURN_IF_ERROR(
        SetAttrFromOperands(attr, call.list(i), call.attrs, attr.unknown_entries ? mark : make_up));
    for (const Operand* source : call.list(i)) {
      guessed |= source->data == nullptr && !attr.unknown_entries;
    }
  }
  return absl::OkStatus();
}

absl::Status InferFromStart(const OpDef& def, const OpCall& call, DType first_dtype) {
  for (Operand* output : AllOutputs(def, call)) {
    output->dtype = first_dtype;
    if (!output->lod.empty()) output->lod = {};
  }
  return CatchRefusal([&] { return def.infer(call); });
}

// While building, when an attribute's value comes from a tensor. Made-up values still give the
// dtypes, ranks and LoD levels. Sizes accept the first guess, and lists of axes the second.
absl::Status InferWithGuesses(const OpDef& def, const OpCall& call, DType first_dtype) {
  const MakeUpEntry guesses[] = {[](int64_t) { return int64_t{1}; },
                                 [](int64_t position) { return position; }};
  const OutputList outputs = AllOutputs(def, call);
  absl::Status status;
  for (const MakeUpEntry guess : guesses) {
    bool guessed = false;
    LODE_RETURN_IF_ERROR(SetRunTimeAttrs(def, call, guess, guessed));
    status = InferFromStart(def, call, first_dtype);
    if (status.ok()) break;
  }
  LODE_RETURN_IF_ERROR(status);
  // An op that works element by element keeps its shape whatever the attribute is.
  if (def.traits.in_place) return status;
  for (Operand* output : outputs) {
    for (int axis = 0; axis < output->rank(); ++axis) output->shape[axis] = kUnknown;
    output->lod = LoD::Unknown(output->lod.levels());
  }
  return status;
}

}  // namespace

absl::Status CheckSlotSize(const SlotDef& slot, size_t count) {
  LODE_REQUIRE(count > 0 || slot.optional, "slot ", slot.name, " is empty, but needs a variable");
  LODE_REQUIRE(count <= 1 || slot.list, "slot ", slot.name, " has ", count,
               " variables, but takes one");
  return absl::OkStatus();
}

absl::Status CheckInputs(const OpDef& def, const OpCall& call) {
  DType first_dtype = DType::kFloat32;
  return CheckInputs(def, call, first_dtype);
}

absl::Status InferOp(const OpDef& def, const OpCall& call) {
  DType first_dtype = DType::kFloat32;
  LODE_RETURN_IF_ERROR(CheckInputs(def, call, first_dtype));
  bool guessed = false;
  if (!def.inputs.empty() && def.inputs.back().attr >= 0) {
    LODE_RETURN_IF_ERROR(SetRunTimeAttrs(
        def, call, [](int64_t) { return int64_t{1}; }, guessed));
  }
  LODE_RETURN_IF_ERROR(guessed ? InferWithGuesses(def, call, first_dtype)
                               : InferFromStart(def, call, first_dtype));
  for (Operand* output : AllOutputs(def, call)) {
    LODE_REQUIRE(!output->shape.too_deep(), "the result would have more than ", Shape::kMaxRank,
                 " dimensions");
    // Kernels trust offsets, so none may outlive a change in the number of rows.
    const LoD& lod = output->lod;
    if (lod.empty() || def.traits.data_dependent) continue;
    if (output->rank() == 0 ||
        (lod.known() && !Compatible(lod.innermost().back(), output->rows()))) {
      output->lod = {};
    }
  }
  return absl::OkStatus();
}

absl::Status RunOnCpu(const OpDef& def, const OpCall& call, bool tuned) {
  tuned = tuned && def.run_tuned != nullptr && call.operands[0]->dtype == DType::kFloat32;
  if (tuned || !def.traits.view) {
    return CatchRefusal([&] { return (tuned ? def.run_tuned : def.run_cpu)(call); });
  }
  Operand& out = call.required(call.first_output);
  std::memcpy(out.data, call.required(0).data, out.byte_size());
  return absl::OkStatus();
}

}  // namespace lode
