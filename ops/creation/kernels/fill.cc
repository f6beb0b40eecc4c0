
#include "absl/strings/numbers.h"
#include "ops/creation/args.h"
#include "ops/elementwise/kernels/one_number.h"
#include "ops/shape/kernels/constants.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {
namespace {

absl::Status CheckStrValue(const std::string& text) {
  double number = 0;
  LODE_REQUIRE(text.empty() || absl::SimpleAtod(text, &number), "str_value is '", text,
               "', but must be a number");
  return absl::OkStatus();
}

// The text wins, as it keeps all of a 64-bit integer.
absl::Status FillWithTextOr(Operand& out, const std::string& text, double value, Copier& copier) {
  int64_t integer = 0;
  if (!IsFloating(out.dtype) && absl::SimpleAtoi(text, &integer)) {
    return FillWith(StridedView(out), out.dtype, integer, copier);
  }
  double real = 0;
  return FillWith(StridedView(out), out.dtype, absl::SimpleAtod(text, &real) ? real : value,
                  copier);
}

}  // namespace

absl::Status Infer(const FillConstantArgs& op) {
  LODE_RETURN_IF_ERROR(CheckOneNumber("ValueTensor", op.value_tensor));
  op.out.dtype = op.attrs.dtype;
  LODE_ASSIGN_OR_RETURN(op.out.shape, ShapeOfEntries("shape", op.attrs.shape));
  return CheckStrValue(op.attrs.str_value);
}

absl::Status RunCopies(const FillConstantArgs& op, Copier& copier) {
  const Operand* value = op.value_tensor;
  if (value == nullptr) return FillWithTextOr(op.out, op.attrs.str_value, op.attrs.value, copier);
  const StridedView out(op.out);
  return IsFloating(value->dtype)
             ? FillWith(out, op.out.dtype, ElementAs<double>(*value, 0), copier)
             : FillWith(out, op.out.dtype, ElementAs<int64_t>(*value, 0), copier);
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

absl::Status RunCopies(const FillConstantBatchSizeLikeArgs& op, Copier& copier) {
  return FillWithTextOr(op.out, op.attrs.str_value, op.attrs.value, copier);
}

absl::Status Infer(const FillAnyLikeArgs& op) {
  op.out.ShapeLike(op.x);
  op.out.dtype = op.attrs.dtype.value_or(op.x.dtype);
  return absl::OkStatus();
}

absl::Status RunCopies(const FillAnyLikeArgs& op, Copier& copier) {
  return FillWith(StridedView(op.out), op.out.dtype, op.attrs.value, copier);
}

absl::Status Infer(const AssignValueArgs& op) {
  op.out.dtype = op.attrs.dtype;
  LODE_ASSIGN_OR_RETURN(op.out.shape, ShapeOfEntries("shape", op.attrs.shape));
  return ConstantList(op.attrs).CheckFills(op.out.shape);
}

absl::Status RunCopies(const AssignValueArgs& op, Copier& copier) {
  return ConstantList(op.attrs).Write(op.out.dtype, op.out.data, copier);
}

}  // namespace lode::kernels
