#include <algorithm>

#include "ops/shape/args.h"
#include "ops/shape/kernels/copier.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {
namespace {

// Copies the two pieces of each rotated axis, from `axis` on.
absl::Status CopyRotated(const StridedView& to, const StridedView& from, const int64_t* shifts,
                         int axis, Copier& copier) {
  while (axis < to.rank && shifts[axis] == 0) ++axis;
  if (axis == to.rank) return copier.Copy(to, from);
  const int64_t shift = shifts[axis];
  const int64_t rest = to.sizes[axis] - shift;
  LODE_RETURN_IF_ERROR(CopyRotated(to.Narrowed(axis, 0, shift), from.Narrowed(axis, rest, shift),
                                   shifts, axis + 1, copier));
  return CopyRotated(to.Narrowed(axis, shift, rest), from.Narrowed(axis, 0, rest), shifts, axis + 1,
                     copier);
}

}  // namespace

absl::Status Infer(const FlipArgs& op) {
  op.out.ShapeLike(op.x);
  return AxisSet::Of(op.attrs.axis, op.x.rank()).status();
}

absl::Status RunCopies(const FlipArgs& op, Copier& copier) {
  LODE_ASSIGN_OR_RETURN(const AxisSet flipped, AxisSet::Of(op.attrs.axis, op.x.rank()));
  StridedView x(op.x);
  for (int axis = 0; axis < x.rank; ++axis) {
    if (flipped.contains(axis)) x = x.Narrowed(axis, x.sizes[axis] - 1, x.sizes[axis], -1);
  }
  return copier.Copy(StridedView(op.out), x);
}

absl::Status Infer(const RollArgs& op) {
  LODE_REQUIRE(op.attrs.shifts.size() == std::max<size_t>(op.attrs.axis.size(), 1), "shifts is ",
               Entries{op.attrs.shifts}, ", but needs one entry for each of axis ",
               Entries{op.attrs.axis}, ", or one in all if there are none");
  op.out.ShapeLike(op.x);
  return AxisSet::Of(op.attrs.axis, op.x.rank()).status();
}

absl::Status RunCopies(const RollArgs& op, Copier& copier) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const bool flat = op.attrs.axis.empty() || op.x.rank() == 0;
  const Shape shape = flat ? Shape{op.x.numel()} : op.x.shape;
  int64_t shifts[Shape::kMaxRank] = {};
  for (size_t i = 0; i < op.attrs.shifts.size(); ++i) {
    const int axis = flat ? 0 : WrapAxis(op.attrs.axis[i], shape.rank());
    shifts[axis] = (shifts[axis] + op.attrs.shifts[i] % shape[axis] + shape[axis]) % shape[axis];
  }
  return CopyRotated({op.out.data, op.x.dtype, shape}, {op.x.data, op.x.dtype, shape}, shifts, 0,
                     copier);
}

}  // namespace lode::kernels
