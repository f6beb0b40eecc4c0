#include <algorithm>

#include "framework/graph/translation.h"
#include "ops/shape/entries.h"
#include "ops/shape/mover.h"
#include "ops/shape/spread.h"

namespace lode::kernels {
namespace {

// In `target`, -1 keeps a size of `x`.
absl::Status InferExpansion(const Operand& x, absl::Span<const int64_t> target, Operand& out) {
  const int added = static_cast<int>(target.size()) - x.rank();
  const auto mismatch = [&] {
    return Invalid("cannot broadcast shape ", x.shape, " to ", Entries{target});
  };
  if (added < 0) return mismatch();
  out.shape = {};
  for (int axis = 0; axis < std::ssize(target); ++axis) {
    const int64_t entry = target[axis];
    const int64_t own = axis < added ? 1 : x.shape[axis - added];
    if (entry == -1 && axis >= added) {
      out.shape.Append(own);
    } else if (entry == kUnknownEntry) {
      out.shape.Append(own == 1 ? kUnknown : own);
    } else if (entry >= 0 && (own == 1 || Compatible(own, entry))) {
      out.shape.Append(entry);
    } else {
      return mismatch();
    }
  }
  if (!x.lod.empty() && added == 0 && Compatible(out.rows(), x.rows())) out.lod = x.lod;
  return absl::OkStatus();
}

absl::Status MoveBroadcast(const Operand& x, const Operand& out, Mover& mover) {
  const StridedView target(out);
  return mover.Copy(target, StridedView(x).BroadcastTo(target));
}

// Entry `axis` of a list that has been given leading ones to make `rank` entries.
int64_t WithLeadingOnes(absl::Span<const int64_t> list, int rank, int axis) {
  const int own = axis + static_cast<int>(list.size()) - rank;
  return own < 0 ? 1 : list[own];
}

// Copies the two pieces of each rotated axis, from `axis` on.
absl::Status CopyRotated(const StridedView& to, const StridedView& from, const int64_t* shifts,
                         int axis, Mover& mover) {
  while (axis < to.rank && shifts[axis] == 0) ++axis;
  if (axis == to.rank) return mover.Copy(to, from);
  const int64_t shift = shifts[axis];
  const int64_t rest = to.sizes[axis] - shift;
  LODE_RETURN_IF_ERROR(CopyRotated(to.Narrowed(axis, 0, shift), from.Narrowed(axis, rest, shift),
                                   shifts, axis + 1, mover));
  return CopyRotated(to.Narrowed(axis, shift, rest), from.Narrowed(axis, 0, rest), shifts, axis + 1,
                     mover);
}

}  // namespace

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

absl::Status Move(const TransposeArgs& op, Mover& mover) {
  const StridedView x(op.x);
  StridedView reordered = x.WithoutAxes();
  for (const int64_t entry : op.attrs.axis) {
    const int axis = WrapAxis(entry, x.rank);
    reordered.AddAxis(x.sizes[axis], x.strides[axis]);
  }
  return mover.Copy(StridedView(op.out), reordered);
}

absl::Status Infer(const ExpandArgs& op) { return InferExpansion(op.x, op.attrs.shape, op.out); }

absl::Status Move(const ExpandArgs& op, Mover& mover) { return MoveBroadcast(op.x, op.out, mover); }

absl::Status Infer(const ExpandAsArgs& op) {
  if (op.y == nullptr) return InferExpansion(op.x, op.attrs.target_shape, op.out);
  Shape target;
  for (const int64_t size : op.y->shape) target.Append(Known(size) ? size : kUnknownEntry);
  return InferExpansion(op.x, target.dims(), op.out);
}

absl::Status Move(const ExpandAsArgs& op, Mover& mover) {
  return MoveBroadcast(op.x, op.out, mover);
}

absl::Status Infer(const BroadcastTensorsArgs& op) {
  LODE_REQUIRE(op.x.size() == op.out.size(), "there are ", op.x.size(), " inputs and ",
               op.out.size(), " outputs, but each input needs one output");
  LODE_ASSIGN_OR_RETURN(const Shape all, BroadcastTogether(op.x));
  for (Operand* out : op.out) out->shape = all;
  return absl::OkStatus();
}

absl::Status Move(const BroadcastTensorsArgs& op, Mover& mover) {
  for (size_t i = 0; i < op.x.size(); ++i) {
    LODE_RETURN_IF_ERROR(MoveBroadcast(*op.x[i], *op.out[i], mover));
  }
  return absl::OkStatus();
}

absl::Status Infer(const TileArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Shape repeats, ShapeOfEntries("repeat_times", op.attrs.repeat_times));
  const int rank = std::max(op.x.rank(), repeats.rank());
  op.out.shape = {};
  for (int axis = 0; axis < rank; ++axis) {
    op.out.shape.Append(MultiplySizes(WithLeadingOnes(op.x.shape.dims(), rank, axis),
                                      WithLeadingOnes(repeats.dims(), rank, axis)));
  }
  if (!op.x.lod.empty() && rank == op.x.rank() &&
      Compatible(WithLeadingOnes(repeats.dims(), rank, 0), 1)) {
    op.out.lod = op.x.lod;
  }
  return absl::OkStatus();
}

absl::Status Move(const TileArgs& op, Mover& mover) {
  const StridedView x(op.x);
  const StridedView out(op.out);
  StridedView from = x.WithoutAxes();
  StridedView to = out.WithoutAxes();
  for (int axis = 0; axis < out.rank; ++axis) {
    const int own = axis + x.rank - out.rank;
    const int64_t size = own < 0 ? 1 : x.sizes[own];
    const int64_t repeats = WithLeadingOnes(op.attrs.repeat_times, out.rank, axis);
    from.AddAxis(repeats, 0).AddAxis(size, own < 0 ? 0 : x.strides[own]);
    to.AddAxis(repeats, MultiplySizes(size, out.strides[axis])).AddAxis(size, out.strides[axis]);
  }
  return mover.Copy(to, from);
}

absl::Status Infer(const FlipArgs& op) {
  op.out.ShapeLike(op.x);
  return AxisSet::Of(op.attrs.axis, op.x.rank()).status();
}

absl::Status Move(const FlipArgs& op, Mover& mover) {
  LODE_ASSIGN_OR_RETURN(const AxisSet flipped, AxisSet::Of(op.attrs.axis, op.x.rank()));
  StridedView x(op.x);
  for (int axis = 0; axis < x.rank; ++axis) {
    if (flipped.contains(axis)) x = x.Narrowed(axis, x.sizes[axis] - 1, x.sizes[axis], -1);
  }
  return mover.Copy(StridedView(op.out), x);
}

absl::Status Infer(const RollArgs& op) {
  LODE_REQUIRE(op.attrs.shifts.size() == std::max<size_t>(op.attrs.axis.size(), 1), "shifts is ",
               Entries{op.attrs.shifts}, ", but needs one entry for each of axis ",
               Entries{op.attrs.axis}, ", or one in all if there are none");
  op.out.ShapeLike(op.x);
  return AxisSet::Of(op.attrs.axis, op.x.rank()).status();
}

absl::Status Move(const RollArgs& op, Mover& mover) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const bool flat = op.attrs.axis.empty() || op.x.rank() == 0;
  const Shape shape = flat ? Shape{op.x.numel()} : op.x.shape;
  int64_t shifts[Shape::kMaxRank] = {};
  for (size_t i = 0; i < op.attrs.shifts.size(); ++i) {
    const int axis = flat ? 0 : WrapAxis(op.attrs.axis[i], shape.rank());
    shifts[axis] = (shifts[axis] + op.attrs.shifts[i] % shape[axis] + shape[axis]) % shape[axis];
  }
  return CopyRotated({op.out.data, op.x.dtype, shape}, {op.x.data, op.x.dtype, shape}, shifts, 0,
                     mover);
}

absl::Status TranslateExpand(Translation& translation) {
  OpDesc op = translation.op();
  op.type = "tile";
  op.inputs = {{"X", op.inputs["X"]},
               {"RepeatTimes", op.inputs["ExpandTimes"]},
               {"repeat_times_tensor", op.inputs["expand_times_tensor"]}};
  op.attrs["repeat_times"] = op.attrs["expand_times"];
  translation.Emit(op);
  return absl::OkStatus();
}

absl::Status TranslateExpandAs(Translation& translation) {
  const std::string x = translation.Input("X");
  const std::string sizes = translation.Emit("shape", {{"Input", {x}}});
  const std::string wanted =
      translation.Emit("shape", {{"Input", {translation.Input("target_tensor")}}});
  const std::string repeats =
      translation.Emit("elementwise_floordiv", {{"X", {wanted}}, {"Y", {sizes}}});
  const std::string tiled = translation.Emit("tile", {{"X", {x}}, {"RepeatTimes", {repeats}}},
                                             {{"repeat_times", Attribute()}});
  // Fails unless the target is a whole number of copies.
  translation.Emit("reshape2", {{"X", {tiled}}, {"Shape", {wanted}}}, {{"shape", Attribute()}},
                   translation.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
