// Ops whose numbers are doubles in Paddle 3, and floats in Paddle 2.6. For a tensor of float32 that
// comes to the same. For others, a number that a float cannot hold is applied as a tensor instead.
#include <algorithm>
#include <cmath>
#include <string>

#include "framework/io/pir/composites.h"

namespace lode::pir {
namespace {

bool FloatHolds(const Attribute& numbers) {
  const auto holds = [](auto number) {
    const auto real = static_cast<double>(number);
    return std::isnan(real) || static_cast<float>(real) == real;
  };
  return std::ranges::all_of(numbers.ints, holds) && std::ranges::all_of(numbers.floats, holds);
}

bool FloatHolds(const Binding& value) {
  return value.constant ? FloatHolds(*value.constant) : value.type.dtype == DType::kFloat32;
}

// Whether the op's result can show more digits than a float has.
bool IsWide(const Op& op, Translator& t) {
  const DType dtype = t.ResultOf(op).type.dtype;
  return dtype == DType::kFloat64 || dtype == DType::kInt64 || dtype == DType::kInt32;
}

// Elementwise ops in the dtype of an op's result.
class WideArithmetic {
 public:
  WideArithmetic(const Op& op, Translator& t) : op_(op), t_(t), type_(t.ResultOf(op).type) {}

  std::string X() { return t_.As(t_.Input(op_, 0), type_.dtype); }
  std::string Number(const Attribute& number) { return EmitNumber(type_.dtype, number, t_); }
  // An operand of one element, as a 0-d tensor, so that it adds no axis.
  std::string Scalar(size_t operand) {
    return t_.Emit("reshape2", {{"X", {t_.As(t_.Input(op_, operand), type_.dtype)}}},
                   {{"shape", Integers({})}}, t_.Temporary(TensorType(type_.dtype, {})));
  }
  std::string Apply(const char* type, const std::string& x, const std::string& y) {
    return t_.Emit(type, {{"X", {x}}, {"Y", {y}}}, {}, t_.Temporary(type_));
  }
  void Finish(const char* type, const std::string& x, const std::string& y) {
    t_.Emit(type, {{"X", {x}}, {"Y", {y}}}, {}, t_.Output(op_));
  }

 private:
  const Op& op_;
  Translator& t_;
  Type type_;
};

}  // namespace

void Scale(const Op& op, Translator& t) {
  const Attribute bias = t.Attr(op, "bias", 0);
  if (!IsWide(op, t) || (FloatHolds(bias) && FloatHolds(t.Operand(op, 1)))) {
    TranslateByRule("scale", op, t);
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
    TranslateByRule("clip", op, t);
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
    TranslateByRule("pow", op, t);
    return;
  }
  WideArithmetic wide(op, t);
  const std::string x = wide.X();
  wide.Finish("elementwise_pow", x, wide.Number(exponent));
}

void LeakyRelu(const Op& op, Translator& t) {
  const Attribute slope = t.Attr(op, "negative_slope", 0);
  if (!IsWide(op, t) || FloatHolds(slope)) {
    TranslateByRule("leaky_relu", op, t);
    return;
  }
  WideArithmetic wide(op, t);
  const SlotMap inputs = {{"X", {wide.X()}}, {"Alpha", {wide.Number(slope)}}};
  t.Emit("prelu", inputs, {{"mode", "all"}}, t.Output(op));
}

void Pad(const Op& op, Translator& t) {
  const bool volumes = op.name.starts_with("pad3d");
  const std::optional<Attribute> value =
      volumes ? t.Attr(op, "pad_value", 0) : t.Operand(op, 1).constant;
  TranslateByRule(volumes ? "pad3d" : "pad", op, t);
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

// A scale decides sizes and which pixel is nearest, so its last digits count whatever the dtype.
void Resize(const Op& op, Translator& t) {
  TranslateByRule(op.name, op, t);
  if (!t.status().ok()) return;
  OpDesc resize = t.TakeLastOp();
  const Attribute scale = t.Attr(op, "scale", {});
  const bool doubles = t.version() >= 4 || !FloatHolds(scale);  // The first versions had floats.
  if (doubles && resize.inputs.contains("Scale")) {
    const int axes = std::max(t.Operand(op, 0).type.shape.rank() - 2, 0);
    resize.attrs["exact_scale"] = std::vector<double>(axes, 1);
  } else if (doubles &&
             std::ranges::any_of(scale.floats, [](double s) { return s != std::floor(s); })) {
    resize.attrs["exact_scale"] = scale.floats;
  }
  t.Emit(std::move(resize));
}

}  // namespace lode::pir
