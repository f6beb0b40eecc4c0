#include "framework/op/control.h"

#include "framework/op/convert.h"
#include "ops/control/args.h"
#include "ops/control/kernels/scalars.h"
#include "ops/elementwise/kernels/one_number.h"
#include "ops/elementwise/kernels/scalar.h"

namespace lode::kernels {
namespace {

absl::Status NeedsSubBlock() { return Invalid("it has no sub_block; build it with While or Cond"); }

absl::StatusOr<std::vector<Tensor>> HoldAll(InputList inputs, Control& control) {
  std::vector<Tensor> values;
  for (const Operand* input : inputs) {
    LODE_ASSIGN_OR_RETURN(values.emplace_back(), control.Hold(*input));
  }
  return values;
}

void GiveAll(OutputList outputs, const std::vector<Tensor>& values, Control& control) {
  for (size_t i = 0; i < outputs.size(); ++i) control.Give(*outputs[i], values[i]);
}

}  // namespace

absl::Status Infer(const WhileArgs&) { return NeedsSubBlock(); }

absl::Status RunControl(const WhileArgs& op, Control& control) {
  LODE_ASSIGN_OR_RETURN(std::vector<Tensor> values, HoldAll(op.x, control));
  for (int64_t iteration = 0;; ++iteration) {
    // The body gives its condition on the host, and the first is an input there too.
    LODE_ASSIGN_OR_RETURN(const bool goes_on,
                          ReadCondition(values[0].dtype(), values[0].shape(),
                                        iteration == 0 ? op.condition.data : values[0].data()));
    if (!goes_on) break;
    LODE_RETURN_IF_ERROR(
        InContext(control.RunBody(absl::MakeSpan(values)), "iteration ", iteration));
  }
  GiveAll(op.out, values, control);
  return absl::OkStatus();
}

absl::Status Infer(const CondArgs&) { return NeedsSubBlock(); }

absl::Status RunControl(const CondArgs& op, Control& control) {
  LODE_ASSIGN_OR_RETURN(const bool taken,
                        ReadCondition(op.cond.dtype, op.cond.shape, op.cond.data));
  LODE_ASSIGN_OR_RETURN(std::vector<Tensor> values, HoldAll(op.input, control));
  if (taken) LODE_RETURN_IF_ERROR(control.RunBody(absl::MakeSpan(values)));
  GiveAll(op.out, values, control);
  return absl::OkStatus();
}

absl::Status Infer(const SelectInputArgs& op) {
  Operand common = *op.x[0];
  for (const Operand* choice : op.x) {
    const std::optional<Operand> both = CommonType(common, *choice);
    if (!both) return absl::FailedPreconditionError("the inputs differ in rank or LoD level");
    common = *both;
  }
  op.out.ShapeLike(common);
  return absl::OkStatus();
}

absl::Status RunControl(const SelectInputArgs& op, Control& control) {
  LODE_ASSIGN_OR_RETURN(const int64_t chosen, ReadIndex("Mask", op.mask));
  LODE_REQUIRE(chosen >= 0 && chosen < std::ssize(op.x), "Mask is ", chosen,
               ", but must be from 0 to ", op.x.size() - 1);
  LODE_ASSIGN_OR_RETURN(const Tensor tensor, control.Hold(*op.x[chosen]));
  control.Give(op.out, tensor);
  return absl::OkStatus();
}

absl::Status Infer(const IncrementArgs& op) {
  op.out.ShapeLike(op.x);
  return CheckOneNumber("X", &op.x);
}

absl::Status RunCpu(const IncrementArgs& op) {
  VisitNumber(op.x.dtype, [&]<class T>(T) {
    *op.out.as<T>() = Plus(*op.x.as<T>(), ConvertTo<T>(op.attrs.step));
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
