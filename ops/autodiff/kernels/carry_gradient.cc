#include <utility>

#include "ops/autodiff/args.h"

namespace lode::kernels {

absl::Status Infer(const ReshapeLikeArgs& op) {
  LODE_REQUIRE(Compatible(op.x.numel(), op.like.numel()), "input X has shape ", op.x.shape,
               ", but must have as many elements as shape ", op.like.shape);
  op.out.ShapeLike(op.like);
  return absl::OkStatus();
}

absl::Status Infer(const CarryGradientArgs& op) {
  int64_t size = 0;
  for (const Operand* term : op.x) {
    const int64_t count = term->numel();
    LODE_REQUIRE(size == 0 || count == 0 || Compatible(size, count), "one input has ", size,
                 " elements and another ", count, ", but they must agree");
    if (count != 0 && size <= 0) size = count;
  }
  op.out.shape = {size};
  return absl::OkStatus();
}

absl::Status RunCopies(const CarryGradientArgs& op, Copier& copier) {
  const StridedView sum(op.out);
  bool first = true;
  for (const Operand* term : op.x) {
    if (term->numel() == 0) continue;
    const StridedView flat(term->data, term->dtype, op.out.shape);
    LODE_RETURN_IF_ERROR(std::exchange(first, false) ? copier.Copy(sum, flat)
                                                     : copier.Add(sum, flat));
  }
  return absl::OkStatus();
}

absl::Status Infer(const SettleGradientArgs& op) {
  LODE_REQUIRE(op.x.numel() == 0 || Compatible(op.x.numel(), op.like.numel()), "input X has shape ",
               op.x.shape, ", but must be empty or have as many elements as shape ", op.like.shape);
  op.out.ShapeLike(op.like);
  return absl::OkStatus();
}

absl::Status RunCopies(const SettleGradientArgs& op, Copier& copier) {
  const StridedView out(op.out);
  return op.x.numel() == 0 ? copier.Zero(out)
                           : copier.Copy(out, StridedView(op.x.data, op.x.dtype, op.out.shape));
}

}  // namespace lode::kernels
