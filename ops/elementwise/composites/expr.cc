#include "ops/elementwise/composites/expr.h"

#include <cmath>

#include "framework/base/status.h"

namespace lode::kernels {
namespace {

// Whether `scale`, whose attributes are float32, loses nothing of a number that it applies to `x`.
bool ScaleHolds(const Expr& x, double number) {
  const Operand* type = x.type();
  return (type != nullptr && type->dtype == DType::kFloat32) ||
         (std::abs(number) < 0x1p24 && static_cast<float>(number) == number);
}

}  // namespace

Expr Expr::Input(Translation& t, std::string_view slot) { return {t, t.Input(slot)}; }

std::optional<Expr> Expr::OptionalInput(Translation& t, std::string_view slot) {
  if (t.Inputs(slot).empty()) return std::nullopt;
  return Input(t, slot);
}

std::vector<Expr> Expr::Inputs(Translation& t, std::string_view slot) {
  std::vector<Expr> all;
  for (std::string& name : t.Inputs(slot)) all.emplace_back(t, std::move(name));
  if (all.empty()) all.push_back(Input(t, slot));  // Which says that the slot is empty.
  return all;
}

Expr Expr::Constant(Translation& t, DType dtype, double value, const Ints& shape) {
  return {t, t.Emit("fill_constant", {}, {{"shape", shape}, {"dtype", dtype}, {"value", value}})};
}

Expr Expr::OfList(const char* type, const std::vector<Expr>& x, AttrMap attrs, const char* result) {
  SlotMap rest;
  for (size_t i = 1; i < x.size(); ++i) rest["X"].push_back(x[i].name_);
  return x[0].Into(type, "X", std::move(rest), std::move(attrs), result);
}

const Operand* Expr::ForeseenType() const {
  const Operand* foreseen = t_->status().ok() ? type() : nullptr;
  if (foreseen == nullptr) {
    t_->Fail(Invalid("the dtype and rank of '", name_, "' cannot be foreseen; check that the ops ",
                     "before it fit their inputs, or reshape it to a fixed rank"));
  }
  return foreseen;
}

DType Expr::dtype() const {
  const Operand* foreseen = ForeseenType();
  return foreseen != nullptr ? foreseen->dtype : DType::kFloat32;
}

int Expr::rank() const {
  const Operand* foreseen = ForeseenType();
  return foreseen != nullptr ? foreseen->rank() : 0;
}

Expr Expr::Into(const char* type, const char* slot, SlotMap others, AttrMap attrs,
                const char* result) const {
  others[slot].insert(others[slot].begin(), name_);
  std::string out = t_->Temporary();
  t_->Emit({type, std::move(others), {{result, {out}}}, std::move(attrs)});
  return {*t_, std::move(out)};
}

Expr Expr::Then(const char* type, AttrMap attrs) const {
  return Into(type, "X", {}, std::move(attrs));
}

Expr Expr::With(const char* type, const Expr& y, AttrMap attrs) const {
  return Into(type, "X", {{"Y", {y.name_}}}, std::move(attrs));
}

Expr Expr::Filled(double value) const { return Then("fill_any_like", {{"value", value}}); }

Expr Expr::Cast(DType dtype) const {
  AttrMap attrs = {{"out_dtype", dtype}};
  if (const Operand* from = type()) {
    if (from->dtype == dtype) return *this;
    attrs["in_dtype"] = from->dtype;
  }
  return Then("cast", std::move(attrs));
}

Expr Expr::Where(const Expr& condition, const Expr& otherwise) const {
  return Into("where", "X", {{"Condition", {condition.name_}}, {"Y", {otherwise.name_}}});
}

Expr Expr::Sum(const Ints& axes, bool keep) const {
  return Then("reduce_sum", {{"dim", axes}, {"keep_dim", keep}, {"reduce_all", axes.empty()}});
}

Expr Expr::Unsqueeze(const Ints& axes) const {
  return axes.empty() ? *this : Then("unsqueeze2", {{"axes", axes}});
}

Expr Expr::Squeeze(const Ints& axes) const { return Then("squeeze2", {{"axes", axes}}); }

Expr Expr::Transpose(const Ints& order) const { return Then("transpose2", {{"axis", order}}); }

Expr Expr::Flatten(int first, int last) const {
  return Then("flatten_contiguous_range", {{"start_axis", first}, {"stop_axis", last}});
}

Expr Expr::Slice(int axis, int64_t begin, int64_t end) const {
  return Into("slice", "Input", {},
              {{"axes", Ints{axis}}, {"starts", Ints{begin}}, {"ends", Ints{end}}});
}

Expr Expr::Reshape(const Ints& shape) const { return Then("reshape2", {{"shape", shape}}); }

Expr Expr::ReshapeTo(const std::vector<Expr>& sizes) const {
  return Into("reshape2", "X", {{"Shape", {OfList("concat", sizes).name_}}}, {{"shape", Ints{}}});
}

Expr Expr::Sizes(int first, int last) const {
  return Into("shape", "Input", {}).Slice(0, first, last);
}

Expr Expr::Size(int axis) const { return Sizes(axis, axis == -1 ? Shape::kMaxRank : axis + 1); }

absl::Status Expr::WriteTo(std::string_view slot) const {
  t_->Emit("assign", {{"X", {name_}}}, {}, t_->Output(slot));
  return t_->status();
}

void Expr::WriteIfNamed(std::string_view slot) const {
  const auto named = t_->op().outputs.find(slot);
  if (named != t_->op().outputs.end() && !named->second.empty()) WriteTo(slot).IgnoreError();
}

Expr operator+(const Expr& x, const Expr& y) { return x.With("elementwise_add", y); }
Expr operator-(const Expr& x, const Expr& y) { return x.With("elementwise_sub", y); }
Expr operator*(const Expr& x, const Expr& y) { return x.With("elementwise_mul", y); }
Expr operator/(const Expr& x, const Expr& y) { return x.With("elementwise_div", y); }

Expr operator+(const Expr& x, double y) {
  return ScaleHolds(x, y) ? x.Then("scale", {{"bias", y}}) : x + x.Filled(y);
}

Expr operator*(const Expr& x, double y) {
  return ScaleHolds(x, y) ? x.Then("scale", {{"scale", y}}) : x * x.Filled(y);
}

Expr operator-(const Expr& x) { return x * -1; }

}  // namespace lode::kernels
