// Writing a composite as a formula.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "framework/graph/translation.h"

namespace lode::kernels {

// A variable of a translation. Each function emits ops and returns their result. Errors are kept by
// the translation. As with the ops themselves, a result has the LoD of its left operand.
class Expr {
 public:
  using Ints = std::vector<int64_t>;

  Expr(Translation& t, std::string name) : t_(&t), name_(std::move(name)) {}

  static Expr Input(Translation& t, std::string_view slot);
  static std::optional<Expr> OptionalInput(Translation& t, std::string_view slot);
  static std::vector<Expr> Inputs(Translation& t, std::string_view slot);  // At least one.
  static Expr Constant(Translation& t, DType dtype, double value, const Ints& shape = {});
  // An op whose inputs are the list X.
  static Expr OfList(const char* type, const std::vector<Expr>& x, AttrMap attrs = {},
                     const char* result = "Out");

  const std::string& name() const { return name_; }
  const Operand* type() const { return t_->TypeOf(name_); }
  // These two fail the translation if the type cannot be foreseen.
  DType dtype() const;
  int rank() const;

  // Any op of one result. This variable is its input `slot`.
  Expr Into(const char* type, const char* slot, SlotMap others, AttrMap attrs = {},
            const char* result = "Out") const;
  Expr Then(const char* type, AttrMap attrs = {}) const;                 // From X to Out.
  Expr With(const char* type, const Expr& y, AttrMap attrs = {}) const;  // From X and Y to Out.

  Expr Filled(double value) const;  // Of the same dtype, shape and LoD.
  Expr Cast(DType dtype) const;
  Expr Where(const Expr& condition, const Expr& otherwise) const;

  Expr Sum(const Ints& axes = {}, bool keep = false) const;  // No axes means all of them.
  Expr Unsqueeze(const Ints& axes) const;
  Expr Squeeze(const Ints& axes) const;
  Expr Transpose(const Ints& order) const;
  Expr Flatten(int first, int last = -1) const;
  Expr Slice(int axis, int64_t begin, int64_t end) const;
  Expr Reshape(const Ints& shape) const;
  Expr ReshapeTo(const std::vector<Expr>& sizes) const;  // Each is an int32 vector.
  Expr Sizes(int first, int last) const;                 // An int32 vector, known at run time.
  Expr Size(int axis) const;                             // The same, of one axis.

  // Makes this the op's output `slot`, and returns the status of the translation.
  absl::Status WriteTo(std::string_view slot) const;
  void WriteIfNamed(std::string_view slot) const;

 private:
  const Operand* ForeseenType() const;

  Translation* t_;
  std::string name_;
};

Expr operator+(const Expr& x, const Expr& y);
Expr operator-(const Expr& x, const Expr& y);
Expr operator*(const Expr& x, const Expr& y);
Expr operator/(const Expr& x, const Expr& y);
Expr operator+(const Expr& x, double y);
Expr operator*(const Expr& x, double y);
Expr operator-(const Expr& x);

}  // namespace lode::kernels
