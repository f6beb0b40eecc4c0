// Paddle 3's shape64, stack and paddings.
#include <algorithm>

#include "framework/io/pir/numbers.h"
#include "ops/shape/args.h"

namespace lode::pir {

void Shape64(const Op& op, Translator& t) { EmitCast(EmitShape(op, t), DType::kInt32, op, t); }

void Stack(const Op& op, Translator& t) {
  ApplyRule(op, t);
  const std::vector<ValueId>& members = t.Operand(op, 0).members;
  const auto is_number = [&](ValueId id) {
    return !t.Changes(id) && t.ValueOf(id).type.shape.rank() == 0;
  };
  if (std::all_of(members.begin(), members.end(), is_number)) {
    t.NoteMembers(t.ResultOf(op).id, members);
  }
}

void Pad(const Op& op, Translator& t) {
  const bool volumes = op.name.starts_with("pad3d");
  const std::optional<Attribute> value =
      volumes ? t.Attr(op, "pad_value", 0) : t.Operand(op, 1).constant;
  ApplyRule(op, t);
  if (!t.status().ok() || !IsWide(op, t) || !value || FloatHolds(*value)) return;
  // The padding is zeros at first, and a second tensor marks where it is.
  const OpDesc pad = t.TakeLastOp();
  const auto padded = [&](const std::string& x, float with) {
    OpDesc copy = pad;
    copy.inputs["X"] = {x};
    copy.attrs[volumes ? "value" : "pad_value"] = with;
    return t.Emit(copy.type, copy.inputs, copy.attrs, t.Temporary(t.ResultOf(op).type));
  };
  WideArithmetic wide(op, t);
  const std::string x = t.Input(op, 0);
  const std::string marks =
      padded(t.Emit("fill_any_like", {{"X", {x}}}, {}, t.Temporary(t.Operand(op, 0).type)), 1);
  const SlotMap terms = {{"X", {padded(x, 0)}},
                         {"Y", {wide.Apply("elementwise_mul", marks, wide.Number(*value))}}};
  t.Emit({"elementwise_add", terms, pad.outputs});
}

}  // namespace lode::pir
