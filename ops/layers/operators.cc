#include "ops/layers/operators.h"

#include <cmath>
#include <limits>
#include <type_traits>

#include "framework/base/status.h"
#include "ops/ops.h"

namespace lode {
namespace {

using internal::Term;

bool Holds(DType dtype, long double number) {
  return IsFloating(dtype) || VisitDType(dtype, [&]<class T>(T) {
           if constexpr (std::is_integral_v<T>) {
             return number == std::trunc(number) && number >= std::numeric_limits<T>::min() &&
                    number <= std::numeric_limits<T>::max();
           }
           return false;
         });
}

// A 0-d constant of the dtype of `like`.
Var ScalarLike(Var like, long double number, SourceLocation where) {
  if (!like.valid()) return like;
  if (!Holds(like.dtype(), number)) {
    return like.builder()->Fail(Invalid("'", like.name(), "' is ", like.dtype(),
                                        ", which cannot hold ", number, "; cast it first"),
                                where);
  }
  const Initializer fill = Initializer::Constant(static_cast<double>(number));
  AttrMap attrs = fill.attrs;
  if (!IsFloating(like.dtype())) attrs["str_value"] = Cat(static_cast<int64_t>(number));
  attrs["shape"] = std::vector<int64_t>();
  attrs["dtype"] = like.dtype();
  const auto outputs = like.builder()->AppendOp(fill.op_type, {}, attrs, 1, where);
  return outputs.empty() ? like : outputs[0][0];
}

// `x` is a variable.
Var AppendBinary(const char* type, const Term& x, const Term& y) {
  const Var right = y.number ? ScalarLike(x.var, *y.number, y.where) : y.var;
  return internal::AppendOp(nullptr, type, {{"X", x.var}, {"Y", right}}, {{"axis", -1}}, 1,
                            x.where)[0][0];
}

// A result has the LoD of X, so a number goes second. `mirrored` is the op with its sides swapped.
Var AppendEitherWay(const char* type, const char* mirrored, const Term& x, const Term& y) {
  return x.number ? AppendBinary(mirrored, y, x) : AppendBinary(type, x, y);
}

}  // namespace

Var operator+(const Term& x, const Term& y) {
  return AppendEitherWay("elementwise_add", "elementwise_add", x, y);
}

Var operator-(const Term& x, const Term& y) {
  return x.number ? Term(-y, y.where) + x : AppendBinary("elementwise_sub", x, y);
}

Var operator*(const Term& x, const Term& y) {
  return AppendEitherWay("elementwise_mul", "elementwise_mul", x, y);
}

Var operator/(const Term& x, const Term& y) {
  if (!x.number) return AppendBinary("elementwise_div", x, y);
  const Term zeros(ops::FillAnyLike(y.var, {}, y.where), y.where);
  return AppendBinary("elementwise_div", {zeros + x, x.where}, y);
}

Var operator<(const Term& x, const Term& y) {
  return AppendEitherWay("less_than", "greater_than", x, y);
}

Var operator<=(const Term& x, const Term& y) {
  return AppendEitherWay("less_equal", "greater_equal", x, y);
}

Var operator>(const Term& x, const Term& y) {
  return AppendEitherWay("greater_than", "less_than", x, y);
}

Var operator>=(const Term& x, const Term& y) {
  return AppendEitherWay("greater_equal", "less_equal", x, y);
}

Var operator-(const Term& x) { return ops::Scale(x.var, {.scale = -1}, x.where); }

}  // namespace lode
