
#include "ops/shape/args.h"
#include "ops/shape/kernels/copier.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {

absl::Status Infer(const TransposeArgs& op) {
  const std::vector<int64_t>& order = op.attrs.axis;
  const int rank = op.x.rank();
  const absl::StatusOr<AxisSet> axes = AxisSet::Of(order, rank);
  LODE_REQUIRE(axes.ok() && axes->size() == order.size() && std::ssize(order) == rank, "axis is ",
               Entries{order}, ", but must name each axis of shape ", op.x.shape, " once");
  op.out.shape = {};
  for (const int64_t axis : order) op.out.shape.Append(op.x.shape[WrapAxis(axis, rank)]);
  return absl::OkStatus();
}

absl::Status RunCopies(const TransposeArgs& op, Copier& copier) {
  const StridedView x(op.x);
  StridedView reordered = x.WithoutAxes();
  for (const int64_t entry : op.attrs.axis) {
    const int axis = WrapAxis(entry, x.rank);
    reordered.AddAxis(x.sizes[axis], x.strides[axis]);
  }
  return copier.Copy(StridedView(op.out), reordered);
}

}  // namespace lode::kernels
