#include <algorithm>

#include "absl/strings/numbers.h"
#include "framework/graph/translation.h"
#include "ops/math/one_number.h"
#include "ops/shape/constants.h"
#include "ops/shape/entries.h"

namespace lode::kernels {
namespace {

absl::Status CheckStrValue(const std::string& text) {
  double number = 0;
  LODE_REQUIRE(text.empty() || absl::SimpleAtod(text, &number), "str_value is '", text,
               "', but must be a number");
  return absl::OkStatus();
}

// The text wins, as it keeps all of a 64-bit integer.
absl::Status FillWithTextOr(Operand& out, const std::string& text, double value, Mover& mover) {
  int64_t integer = 0;
  if (!IsFloating(out.dtype) && absl::SimpleAtoi(text, &integer)) {
    return FillWith(StridedView(out), out.dtype, integer, mover);
  }
  double real = 0;
  return FillWith(StridedView(out), out.dtype, absl::SimpleAtod(text, &real) ? real : value, mover);
}

}  // namespace

absl::Status Infer(const FillConstantArgs& op) {
  LODE_RETURN_IF_ERROR(CheckOneNumber("ValueTensor", op.value_tensor));
  op.out.dtype = op.attrs.dtype;
  LODE_ASSIGN_OR_RETURN(op.out.shape, ShapeOfEntries("shape", op.attrs.shape));
  return CheckStrValue(op.attrs.str_value);
}

absl::Status Move(const FillConstantArgs& op, Mover& mover) {
  const Operand* value = op.value_tensor;
  if (value == nullptr) return FillWithTextOr(op.out, op.attrs.str_value, op.attrs.value, mover);
  const StridedView out(op.out);
  return IsFloating(value->dtype)
             ? FillWith(out, op.out.dtype, ElementAs<double>(*value, 0), mover)
             : FillWith(out, op.out.dtype, ElementAs<int64_t>(*value, 0), mover);
}

absl::Status Infer(const FillConstantBatchSizeLikeArgs& op) {
  const int64_t from = op.attrs.input_dim_idx;
  const int64_t to = op.attrs.output_dim_idx;
  Shape entries(op.attrs.shape);
  LODE_REQUIRE(from >= 0 && from < op.input.rank(), "input_dim_idx ", from,
               " is not an axis of Input's shape, ", op.input.shape);
  LODE_REQUIRE(to >= 0 && to < entries.rank() && !entries.too_deep(), "output_dim_idx ", to,
               " is not an axis of shape ", Entries{op.attrs.shape});
  entries[to] = 0;
  op.out.dtype = op.attrs.dtype;
  LODE_ASSIGN_OR_RETURN(op.out.shape, ShapeOfEntries("shape", entries.dims()));
  const bool counts_sequences = from == 0 && !op.input.lod.empty();
  op.out.shape[to] = counts_sequences ? op.input.lod.sequences() : op.input.shape[from];
  return CheckStrValue(op.attrs.str_value);
}

absl::Status Move(const FillConstantBatchSizeLikeArgs& op, Mover& mover) {
  return FillWithTextOr(op.out, op.attrs.str_value, op.attrs.value, mover);
}

absl::Status Infer(const FillAnyLikeArgs& op) {
  op.out.ShapeLike(op.x);
  op.out.dtype = op.attrs.dtype.value_or(op.x.dtype);
  return absl::OkStatus();
}

absl::Status Move(const FillAnyLikeArgs& op, Mover& mover) {
  return FillWith(StridedView(op.out), op.out.dtype, op.attrs.value, mover);
}

absl::Status Infer(const AssignValueArgs& op) {
  op.out.dtype = op.attrs.dtype;
  LODE_ASSIGN_OR_RETURN(op.out.shape, ShapeOfEntries("shape", op.attrs.shape));
  return ConstantList(op.attrs).CheckFills(op.out.shape);
}

absl::Status Move(const AssignValueArgs& op, Mover& mover) {
  return ConstantList(op.attrs).Write(op.out.dtype, op.out.data, mover);
}

absl::Status Infer(const ShapeOfArgs& op) {
  op.out.dtype = DType::kInt32;
  op.out.shape = {op.input.rank()};
  const auto fits = [](int64_t size) { return size <= INT32_MAX; };
  LODE_REQUIRE(std::all_of(op.input.shape.begin(), op.input.shape.end(), fits), "shape ",
               op.input.shape, " does not fit in int32");
  return absl::OkStatus();
}

absl::Status RunCpu(const ShapeOfArgs& op) {
  std::copy(op.input.shape.begin(), op.input.shape.end(), op.out.as<int32_t>());
  return absl::OkStatus();
}

absl::Status Infer(const NumelArgs& op) {
  op.out.dtype = DType::kInt64;
  op.out.shape = {};
  return absl::OkStatus();
}

absl::Status RunCpu(const NumelArgs& op) {
  *op.out.as<int64_t>() = op.input.numel();
  return absl::OkStatus();
}

absl::Status TranslateIsEmpty(Translation& t) {
  const std::string count = t.Emit("size", {{"Input", {t.Input("X")}}});
  const std::string any = t.Emit("cast", {{"X", {count}}}, {{"out_dtype", DType::kBool}});
  t.Emit("logical_not", {{"X", {any}}}, {}, t.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
