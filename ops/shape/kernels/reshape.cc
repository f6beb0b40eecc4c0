#include <algorithm>

#include "ops/shape/args.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {
namespace {

absl::StatusOr<Shape> Reshaped(const Shape& from, absl::Span<const int64_t> entries) {
  Shape to;
  int open_axis = -1;
  // Kept sizes are left out of both products, so they may be unknown or 0.
  int64_t available = from.Product(std::min<int>(entries.size(), from.rank()), from.rank());
  int64_t taken = 1;
  for (int axis = 0; axis < std::ssize(entries); ++axis) {
    const int64_t entry = entries[axis];
    if (entry == 0 && axis < from.rank()) {
      to.Append(from[axis]);
      continue;
    }
    LODE_REQUIRE(entry >= 0 || entry == kUnknownEntry || (entry == -1 && open_axis < 0),
                 "shape is ", Entries{entries}, ", but may hold only sizes, 0 and one -1");
    if (entry == -1) open_axis = axis;
    if (entry != -1) taken = MultiplySizes(taken, SizeOfEntry(entry));
    if (axis < from.rank()) available = MultiplySizes(available, from[axis]);
    to.Append(SizeOfEntry(entry));
  }
  if (to.too_deep() || !Known(available) || !Known(taken)) return to;
  if (open_axis >= 0) to[open_axis] = taken > 0 ? available / taken : 0;
  if (available == (open_axis >= 0 ? taken * to[open_axis] : taken)) return to;

  // An empty tensor fits any empty shape, in which a 0 may have been meant as a size.
  if (from.numel() == 0 && to.numel() == 0) return to;
  if (from.numel() == 0 && open_axis < 0 && Shape(entries).numel() == 0) return Shape(entries);
  return Invalid("cannot give the elements of shape ", from, " the shape ", Entries{entries});
}

}  // namespace

absl::Status Infer(const AssignArgs& op) {
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status Infer(const ReshapeArgs& op) {
  LODE_ASSIGN_OR_RETURN(op.out.shape, Reshaped(op.x.shape, op.attrs.shape));
  // The sizes beside a 0 may be anything, and a view has no allocation that would refuse them.
  if (std::ranges::all_of(op.out.shape, Known) && !op.out.shape.too_deep()) {
    LODE_RETURN_IF_ERROR(ByteSize(op.x.dtype, op.out.shape).status());
  }
  if (!op.x.lod.empty() && op.out.rank() > 0 && Compatible(op.out.rows(), op.x.rows()) &&
      Compatible(op.out.row_size(), op.x.row_size())) {
    op.out.lod = op.x.lod;
  }
  return absl::OkStatus();
}

absl::Status Infer(const SqueezeArgs& op) {
  LODE_ASSIGN_OR_RETURN(const AxisSet named, AxisSet::Of(op.attrs.axes, op.x.rank()));
  if (op.attrs.axes.empty() && !op.x.shape.known()) {
    return Error(absl::StatusCode::kFailedPrecondition, "which axes of shape ", op.x.shape,
                 " have size 1 is not known yet; name them in `axes`");
  }
  op.out.shape = {};
  for (int axis = 0; axis < op.x.rank(); ++axis) {
    // As in Paddle, an axis that is named is expected to turn out to have size 1.
    if ((op.attrs.axes.empty() || named.contains(axis)) && Compatible(op.x.shape[axis], 1))
      continue;
    op.out.shape.Append(op.x.shape[axis]);
    if (axis == 0) op.out.lod = op.x.lod;
  }
  return absl::OkStatus();
}

absl::Status Infer(const UnsqueezeArgs& op) {
  op.out.ShapeLike(op.x);
  for (const int64_t entry : op.attrs.axes) {
    const Shape before = op.out.shape;
    if (before.too_deep()) break;
    LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(entry, before.rank() + 1));
    op.out.shape = before.Slice(0, axis).Append(1).Append(before.dims().subspan(axis));
    if (axis == 0) op.out.lod = {};
  }
  return absl::OkStatus();
}

absl::Status Infer(const FlattenToMatrixArgs& op) {
  const int rank = op.x.rank();
  LODE_REQUIRE(op.attrs.axis >= 0 && op.attrs.axis <= rank, "axis is ", op.attrs.axis,
               ", but must be from 0 to the rank, ", rank);
  const int axis = static_cast<int>(op.attrs.axis);
  op.out.shape = {op.x.shape.Product(0, axis), op.x.shape.Product(axis, rank)};
  if (axis > 0 && op.x.shape.Product(1, axis) == 1) op.out.lod = op.x.lod;
  return absl::OkStatus();
}

absl::Status Infer(const FlattenArgs& op) {
  const Shape shape = op.x.rank() == 0 ? Shape{1} : op.x.shape;
  LODE_ASSIGN_OR_RETURN(const int first, CheckAxis(op.attrs.start_axis, shape.rank()));
  LODE_ASSIGN_OR_RETURN(const int last, CheckAxis(op.attrs.stop_axis, shape.rank()));
  LODE_REQUIRE(first <= last, "start_axis ", op.attrs.start_axis, " comes after stop_axis ",
               op.attrs.stop_axis);
  op.out.shape = shape.Slice(0, first);
  op.out.shape.Append(shape.Product(first, last + 1)).Append(shape.dims().subspan(last + 1));
  if (first > 0 || shape.Product(1, last + 1) == 1) op.out.lod = op.x.lod;
  return absl::OkStatus();
}

}  // namespace lode::kernels
