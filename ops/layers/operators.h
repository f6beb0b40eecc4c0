// Public API: arithmetic and comparisons on variables, such as `(x - mean) * 2`.
#pragma once

#include <concepts>
#include <optional>

#include "framework/builder/program_builder.h"

namespace lode {
namespace internal {

// One side of an operator. Making it records the caller's line, which an operator itself cannot.
struct Term {
  // NOLINTBEGIN(google-explicit-constructor)
  Term(Var variable, SourceLocation caller = {}) : var(variable), where(caller) {}
  Term(double constant, SourceLocation caller = {}) : number(constant), where(caller) {}
  template <std::integral Integer>
  Term(Integer constant, SourceLocation caller = {}) : number(constant), where(caller) {}
  // NOLINTEND(google-explicit-constructor)

  Var var;
  std::optional<long double> number;  // A double would not hold every int64.
  SourceLocation where;
};

}  // namespace internal

// Shapes broadcast. Either side may be a number, which takes the other's dtype. The result has the
// LoD of the first side that is a variable.
Var operator+(const internal::Term& x, const internal::Term& y);
Var operator-(const internal::Term& x, const internal::Term& y);
Var operator*(const internal::Term& x, const internal::Term& y);
Var operator/(const internal::Term& x, const internal::Term& y);  // Integers are truncated.
Var operator<(const internal::Term& x, const internal::Term& y);
Var operator<=(const internal::Term& x, const internal::Term& y);
Var operator>(const internal::Term& x, const internal::Term& y);
Var operator>=(const internal::Term& x, const internal::Term& y);
Var operator-(const internal::Term& x);

}  // namespace lode
