#include "framework/io/pir/numbers.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "framework/op/convert.h"

namespace lode::pir {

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

AttrMap FillAttrs(DType dtype, const Attribute& number) {
  const Attribute exact = NumbersAs(dtype, number);
  const bool real = exact.ints.empty();
  return {{"dtype", dtype},
          {"value", static_cast<float>(real ? exact.floats[0] : exact.ints[0])},
          {"str_value", real ? absl::StrFormat("%.17g", exact.floats[0]) : Cat(exact.ints[0])}};
}

std::string EmitNumber(DType dtype, const Attribute& number, Translator& t) {
  AttrMap attrs = FillAttrs(dtype, number);
  attrs["shape"] = std::vector<int64_t>();
  return t.Emit("fill_constant", {}, std::move(attrs), t.Temporary(TensorType(dtype, {})));
}

std::string EmitShape(const Op& op, Translator& t) {
  const Type sizes = TensorType(DType::kInt32, {t.Operand(op, 0).type.shape.rank()});
  return t.Emit("shape", {{"Input", {t.Input(op, 0)}}}, {}, t.Temporary(sizes));
}

void EmitCast(const std::string& from, DType dtype, const Op& op, Translator& t) {
  const AttrMap attrs = {
      {"in_dtype", dtype},
      {"out_dtype", t.Attr(op, "dtype", {}).strings.empty() ? Attribute(t.ResultOf(op).type.dtype)
                                                            : op.attrs.at("dtype")}};
  t.Emit("cast", {{"X", {from}}}, attrs, t.Output(op));
}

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

bool IsWide(const Op& op, Translator& t) {
  const DType dtype = t.ResultOf(op).type.dtype;
  return dtype == DType::kFloat64 || dtype == DType::kInt64 || dtype == DType::kInt32;
}

}  // namespace lode::pir
