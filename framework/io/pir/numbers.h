// Constants, casts and exact arithmetic, for the functions that translate ops of Paddle 3.
//
// Numbers are doubles there, and floats in Paddle 2.6. For a tensor of float32 that comes to the
// same. For others, a number that a float cannot hold is applied as a tensor instead.
#pragma once

#include <string>

#include "framework/io/pir/rule.h"

namespace lode::pir {

// A list of the numbers as a tensor of `dtype` would hold them.
Attribute NumbersAs(DType dtype, const Attribute& numbers);
// The attributes of a fill_constant that gives exactly the one `number`.
AttrMap FillAttrs(DType dtype, const Attribute& number);
// Returns a 0-d variable that holds exactly the one `number`.
std::string EmitNumber(DType dtype, const Attribute& number, Translator& t);
// Returns an int32 variable that holds the shape of the op's first operand.
std::string EmitShape(const Op& op, Translator& t);
// Makes the op's result of `from`, which holds `dtype`.
void EmitCast(const std::string& from, DType dtype, const Op& op, Translator& t);

bool FloatHolds(const Attribute& numbers);
bool FloatHolds(const Binding& value);
// Whether the op's result can show more digits than a float has.
bool IsWide(const Op& op, Translator& t);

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

}  // namespace lode::pir
