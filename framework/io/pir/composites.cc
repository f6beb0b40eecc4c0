// The PIR ops that no rule describes: constants, and those that become several ops.
#include "framework/io/pir/composites.h"

#include <algorithm>
#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "framework/op/convert.h"

namespace lode::pir {
namespace {

// No attribute is longer than this.
constexpr int64_t kMaxAttrNumbers = 2 * Shape::kMaxRank;

// `number` holds one.
AttrMap FillAttrs(DType dtype, const Attribute& number) {
  const Attribute exact = NumbersAs(dtype, number);
  const bool real = exact.ints.empty();
  return {{"dtype", dtype},
          {"value", static_cast<float>(real ? exact.floats[0] : exact.ints[0])},
          {"str_value", real ? absl::StrFormat("%.17g", exact.floats[0]) : Cat(exact.ints[0])}};
}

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

std::string SizesOf(const Op& op, Translator& t) {
  const Type sizes = TensorType(DType::kInt32, {t.Operand(op, 0).type.shape.rank()});
  return t.Emit("shape", {{"Input", {t.Input(op, 0)}}}, {}, t.Temporary(sizes));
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
  const SlotMap inputs = {{"ShapeTensor", {SizesOf(op, t)}},
                          {"ValueTensor", {t.As(t.Input(op, 1), dtype)}}};
  t.Emit("fill_constant", inputs, {{"dtype", dtype}, {"shape", std::vector<int64_t>()}},
         t.Output(op));
}

void EmitCast(const std::string& from, DType dtype, const Op& op, Translator& t) {
  const AttrMap attrs = {
      {"in_dtype", dtype},
      {"out_dtype", t.Attr(op, "dtype", {}).strings.empty() ? Attribute(t.ResultOf(op).type.dtype)
                                                            : op.attrs.at("dtype")}};
  t.Emit("cast", {{"X", {from}}}, attrs, t.Output(op));
}

void Cast(const Op& op, Translator& t) {
  const Binding& x = t.Operand(op, 0);
  EmitCast(t.Input(op, 0), x.type.dtype, op, t);
  const auto& [id, type] = t.ResultOf(op);
  if (x.constant && SizeOf(type.dtype) >= SizeOf(x.type.dtype) && SizeOf(type.dtype) >= 4) {
    t.NoteConstant(id, NumbersAs(type.dtype, *x.constant));
  }
}

void Shape64(const Op& op, Translator& t) { EmitCast(SizesOf(op, t), DType::kInt32, op, t); }

void Stack(const Op& op, Translator& t) {
  TranslateByRule("stack", op, t);
  const std::vector<ValueId>& members = t.Operand(op, 0).members;
  const auto is_number = [&](ValueId id) {
    return !t.Changes(id) && t.ValueOf(id).type.shape.rank() == 0;
  };
  if (std::all_of(members.begin(), members.end(), is_number)) {
    t.NoteMembers(t.ResultOf(op).id, members);
  }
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

void Linear(const Op& op, Translator& t) {
  const std::string product = t.Emit(
      "matmul_v2", {{"X", {t.Input(op, 0)}}, {"Y", {t.Input(op, 1)}}},
      {{"trans_y", t.Attr(op, "transpose_weight", false)}}, t.Temporary(t.ResultOf(op).type));
  t.Emit("elementwise_add", {{"X", {product}}, {"Y", {t.Input(op, 2)}}}, {}, t.Output(op));
}

void Baddbmm(const Op& op, Translator& t) {
  const Type& type = t.ResultOf(op).type;
  const auto scaled = [&](const std::string& x, const Type& of, const char* factor) {
    return t.Emit("scale", {{"X", {x}}}, {{"scale", t.Attr(op, factor, 1)}}, t.Temporary(of));
  };
  const std::string product = t.Emit(
      "matmul_v2", {{"X", {t.Input(op, 1)}}, {"Y", {t.Input(op, 2)}}}, {}, t.Temporary(type));
  const SlotMap terms = {{"X", {scaled(product, type, "alpha")}},
                         {"Y", {scaled(t.Input(op, 0), t.Operand(op, 0).type, "beta")}}};
  t.Emit("elementwise_add", terms, {}, t.Output(op));
}

void MaskedFill(const Op& op, Translator& t) {
  const Type& type = t.ResultOf(op).type;
  const std::string x = t.Input(op, 0);
  const auto spread = [&](size_t operand, DType dtype) {
    return t.Emit("expand_as_v2", {{"X", {t.As(t.Input(op, operand), dtype)}}, {"Y", {x}}},
                  {{"target_shape", Integers({type.shape.begin(), type.shape.end()})}},
                  t.Temporary(TensorType(dtype, type.shape)));
  };
  const SlotMap inputs = {
      {"Condition", {spread(1, DType::kBool)}}, {"X", {spread(2, type.dtype)}}, {"Y", {x}}};
  t.Emit("where", inputs, {}, t.Output(op));
}

// Like array_write_, it changes the array that it is given.
void ArrayPop(const Op& op, Translator& t) {
  const std::vector<int64_t> index = t.Attr(op, "index", -1).ints;
  if (index.empty() || (index[0] != 0 && index[0] != -1)) {
    return t.Fail(Invalid("Lode can pop only the first or the last element of an array"));
  }
  const std::string array = t.Input(op, 0);
  const auto slice = [&](int64_t start, int64_t end, const Attribute& dropped,
                         const std::string& out) {
    t.Emit("slice", {{"Input", {array}}},
           {{"axes", Integers({0})},
            {"starts", Integers({start})},
            {"ends", Integers({end})},
            {"decrease_axis", dropped}},
           out);
  };
  t.Bind(t.ResultOf(op).id, t.Operand(op, 0));
  for (const std::string& out : t.Outputs(op, 1)) slice(index[0], index[0] + 1, Integers({0}), out);
  slice(index[0] + 1, index[0] == 0 ? INT32_MAX : -1, Integers({}), array);
}

struct Composite {
  void (*translate)(const Op&, Translator&);
  // The attributes that it reads. One that starts from the op's rule passes them all on instead.
  std::optional<std::vector<std::string_view>> reads = {};
};

}  // namespace

Attribute NumbersAs(DType dtype, const Attribute& numbers) {
  if (IsFloating(dtype)) {
    std::vector<double> reals = numbers.floats;
    reals.insert(reals.end(), numbers.ints.begin(), numbers.ints.end());
    for (double& real : reals) real = dtype == DType::kFloat32 ? static_cast<float>(real) : real;
    return reals;
  }
  std::vector<int64_t> integers = numbers.ints;
  for (const double real : numbers.floats) {
    // The largest int64 is stored as the double 2^63.
    integers.push_back(dtype == DType::kBool ? real != 0
                       : real >= 0x1p63      ? INT64_MAX
                                             : ConvertTo<int64_t>(real));
  }
  return Integers(std::move(integers));
}

std::string EmitNumber(DType dtype, const Attribute& number, Translator& t) {
  AttrMap attrs = FillAttrs(dtype, number);
  attrs["shape"] = std::vector<int64_t>();
  return t.Emit("fill_constant", {}, std::move(attrs), t.Temporary(TensorType(dtype, {})));
}

bool TranslateComposite(std::string_view name, const Op& op, Translator& translator) {
  using Reads = std::vector<std::string_view>;
  static const auto& composites = *new std::map<std::string_view, Composite>{
      {"full", {Full, Reads{"shape", "value", "dtype"}}},
      {"zeros", {Full, Reads{"shape", "dtype"}}},
      {"ones", {Full, Reads{"shape", "dtype"}}},
      {"full_int_array", {AssignValue, Reads{"value", "dtype"}}},
      {"assign_value", {AssignValue, Reads{"shape", "values", "dtype"}}},
      {"full_like", {FullLike, Reads{"dtype"}}},
      {"fill", {FullLike, Reads{}}},
      {"cast", {Cast, Reads{"dtype"}}},
      {"shape64", {Shape64, Reads{}}},
      {"arange", {Arange, Reads{"dtype"}}},
      {"linear_v2", {Linear, Reads{"transpose_weight"}}},
      {"baddbmm", {Baddbmm, Reads{"alpha", "beta"}}},
      {"array_pop", {ArrayPop, Reads{"index"}}},
      {"masked_fill", {MaskedFill, Reads{}}},
      {"scale", {Scale, Reads{"bias", "bias_after_scale"}}},
      {"clip", {Clip, Reads{}}},
      {"pow", {Pow, Reads{"y"}}},
      {"leaky_relu", {LeakyRelu, Reads{"negative_slope"}}},
      {"stack", {Stack}},
      {"set_value", {SetValue}},
      {"set_value_with_tensor", {SetValue}},
      {"strided_slice", {StridedSlice}},
      {"pad", {Pad}},
      {"pad3d", {Pad}},
      {"nearest_interp", {Resize}},
      {"linear_interp", {Resize}},
      {"bilinear_interp", {Resize}},
      {"bicubic_interp", {Resize}},
      {"trilinear_interp", {Resize}}};
  const auto found = composites.find(name);
  if (found == composites.end()) return false;
  const auto& [translate, reads] = found->second;
  translate(op, translator);
  if (!reads || !translator.status().ok()) return true;
  // The others go with the last op, where they are refused unless they are known to be harmless.
  OpDesc last = translator.TakeLastOp();
  for (const auto& attr : op.attrs) {
    if (!absl::c_linear_search(*reads, attr.first)) last.attrs.insert(attr);
  }
  translator.Emit(std::move(last));
  return true;
}

}  // namespace lode::pir
