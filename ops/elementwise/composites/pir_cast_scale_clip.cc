// Paddle 3's cast, and its elementwise ops whose numbers are doubles.
#include "framework/io/pir/numbers.h"
#include "ops/elementwise/args.h"

namespace lode::pir {

void Cast(const Op& op, Translator& t) {
  const Binding& x = t.Operand(op, 0);
  EmitCast(t.Input(op, 0), x.type.dtype, op, t);
  const auto& [id, type] = t.ResultOf(op);
  if (x.constant && SizeOf(type.dtype) >= SizeOf(x.type.dtype) && SizeOf(type.dtype) >= 4) {
    t.NoteConstant(id, NumbersAs(type.dtype, *x.constant));
  }
}

void Scale(const Op& op, Translator& t) {
  const Attribute bias = t.Attr(op, "bias", 0);
  if (!IsWide(op, t) || (FloatHolds(bias) && FloatHolds(t.Operand(op, 1)))) {
    ApplyRule(op, t);
    return;
  }
  WideArithmetic wide(op, t);
  const std::string x = wide.X();
  const std::string factor = wide.Scalar(1);
  const std::string term = wide.Number(bias);
  if (t.Attr(op, "bias_after_scale", true).ints == std::vector<int64_t>{0}) {
    wide.Finish("elementwise_mul", wide.Apply("elementwise_add", x, term), factor);
  } else {
    wide.Finish("elementwise_add", wide.Apply("elementwise_mul", x, factor), term);
  }
}

void Clip(const Op& op, Translator& t) {
  if (!IsWide(op, t) || (FloatHolds(t.Operand(op, 1)) && FloatHolds(t.Operand(op, 2)))) {
    ApplyRule(op, t);
    return;
  }
  WideArithmetic wide(op, t);
  const std::string x = wide.X();
  const std::string least = wide.Scalar(1);
  const std::string most = wide.Scalar(2);
  wide.Finish("elementwise_min", most, wide.Apply("elementwise_max", least, x));
}

void Pow(const Op& op, Translator& t) {
  const Attribute exponent = t.Attr(op, "y", 1);
  if (!IsWide(op, t) || FloatHolds(exponent)) {
    ApplyRule(op, t);
    return;
  }
  WideArithmetic wide(op, t);
  const std::string x = wide.X();
  wide.Finish("elementwise_pow", x, wide.Number(exponent));
}

void LeakyRelu(const Op& op, Translator& t) {
  const Attribute slope = t.Attr(op, "negative_slope", 0);
  if (!IsWide(op, t) || FloatHolds(slope)) {
    ApplyRule(op, t);
    return;
  }
  WideArithmetic wide(op, t);
  const SlotMap inputs = {{"X", {wide.X()}}, {"Alpha", {wide.Number(slope)}}};
  t.Emit("prelu", inputs, {{"mode", "all"}}, t.Output(op));
}

}  // namespace lode::pir
