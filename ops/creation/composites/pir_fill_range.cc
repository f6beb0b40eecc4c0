// Paddle 3's constants, fills and ranges.
#include "framework/io/pir/numbers.h"
#include "ops/creation/args.h"

namespace lode::pir {
namespace {

// No attribute is longer than this.
constexpr int64_t kMaxAttrNumbers = 2 * Shape::kMaxRank;

// Paddle 2.6's assign_value has a list of constants for each dtype.
void SetConstants(DType dtype, const Attribute& numbers, AttrMap& attrs) {
  attrs["dtype"] = dtype;
  if (IsFloating(dtype)) {
    attrs[dtype == DType::kFloat64 ? "fp64_values" : "fp32_values"] = numbers;
  } else if (dtype == DType::kInt64) {
    attrs["int64_values"] = Attribute(numbers, AttrType::kLongs);
  } else {
    attrs[dtype == DType::kBool ? "bool_values" : "int32_values"] = numbers;
  }
}

}  // namespace

void Full(const Op& op, Translator& t) {
  const auto& [id, type] = t.ResultOf(op);
  const Attribute value = t.Attr(op, "value", op.name == "ones" ? 1 : 0);
  const Attribute shape = t.Attr(op, "shape", Integers({}));
  AttrMap attrs = FillAttrs(type.dtype, value);
  attrs["shape"] = Attribute(shape, AttrType::kLongs);
  t.Emit("fill_constant", {}, std::move(attrs), t.Output(op));
  const int64_t count = Shape(shape.ints).numel();
  if (count < 0 || count > kMaxAttrNumbers) return;
  Attribute numbers;
  if (!value.ints.empty()) numbers.ints.assign(count, value.ints[0]);
  if (!value.floats.empty()) numbers.floats.assign(count, value.floats[0]);
  t.NoteConstant(id, NumbersAs(type.dtype, numbers));
}

void AssignValue(const Op& op, Translator& t) {
  const auto& [id, type] = t.ResultOf(op);
  const Attribute numbers =
      NumbersAs(type.dtype, t.Attr(op, op.name == "full_int_array" ? "value" : "values", {}));
  const auto count = static_cast<int64_t>(numbers.ints.size() + numbers.floats.size());
  AttrMap attrs = {{"shape", t.Attr(op, "shape", Integers({count}))}};
  SetConstants(type.dtype, numbers, attrs);
  t.Emit("assign_value", {}, std::move(attrs), t.Output(op));
  if (count <= kMaxAttrNumbers) t.NoteConstant(id, numbers);
}

void FullLike(const Op& op, Translator& t) {
  const DType dtype = t.ResultOf(op).type.dtype;
  const std::optional<Attribute>& value = t.Operand(op, 1).constant;
  // fill_any_like's value is a double, which cannot hold every integer.
  if (value && value->ints.size() + value->floats.size() == 1 && value->type != AttrType::kLongs) {
    t.Emit("fill_any_like", {{"X", {t.Input(op, 0)}}},
           {{"dtype", dtype}, {"value", NumbersAs(DType::kFloat64, *value).floats[0]}},
           t.Output(op));
    return;
  }
  const SlotMap inputs = {{"ShapeTensor", {EmitShape(op, t)}},
                          {"ValueTensor", {t.As(t.Input(op, 1), dtype)}}};
  t.Emit("fill_constant", inputs, {{"dtype", dtype}, {"shape", std::vector<int64_t>()}},
         t.Output(op));
}

void Arange(const Op& op, Translator& t) {
  const Type& type = t.ResultOf(op).type;
  // Fractional bounds decide the length even of a range of integers.
  DType working = type.dtype;
  for (const size_t i : {0, 1, 2}) {
    if (IsFloating(t.Operand(op, i).type.dtype) && !IsFloating(working)) working = DType::kFloat64;
  }
  const SlotMap inputs = {{"Start", {t.As(t.Input(op, 0), working)}},
                          {"End", {t.As(t.Input(op, 1), working)}},
                          {"Step", {t.As(t.Input(op, 2), working)}}};
  if (working == type.dtype) {
    t.Emit("range", inputs, {}, t.Output(op));
  } else {
    EmitCast(t.Emit("range", inputs, {}, t.Temporary(TensorType(working, type.shape))), working, op,
             t);
  }
}

}  // namespace lode::pir
