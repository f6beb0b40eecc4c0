#include <algorithm>

#include "ops/shape/args.h"
#include "ops/shape/kernels/broadcast_bytes.h"
#include "ops/shape/kernels/copier.h"
#include "ops/shape/kernels/entries.h"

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

absl::Status MoveBroadcast(const Operand& x, const Operand& out, Copier& copier) {
  const StridedView target(out);
  return copier.Copy(target, StridedView(x).BroadcastTo(target));
}

// Entry `axis` of a list that has been given leading ones to make `rank` entries.
int64_t WithLeadingOnes(absl::Span<const int64_t> list, int rank, int axis) {
  const int own = axis + static_cast<int>(list.size()) - rank;
  return own < 0 ? 1 : list[own];
}

}  // namespace

absl::Status Infer(const ExpandArgs& op) { return InferExpansion(op.x, op.attrs.shape, op.out); }

absl::Status RunCopies(const ExpandArgs& op, Copier& copier) {
  return MoveBroadcast(op.x, op.out, copier);
}

absl::Status Infer(const ExpandAsArgs& op) {
  if (op.y == nullptr) return InferExpansion(op.x, op.attrs.target_shape, op.out);
  Shape target;
  for (const int64_t size : op.y->shape) target.Append(Known(size) ? size : kUnknownEntry);
  return InferExpansion(op.x, target.dims(), op.out);
}

absl::Status RunCopies(const ExpandAsArgs& op, Copier& copier) {
  return MoveBroadcast(op.x, op.out, copier);
}

absl::Status Infer(const BroadcastTensorsArgs& op) {
  LODE_REQUIRE(op.x.size() == op.out.size(), "there are ", op.x.size(), " inputs and ",
               op.out.size(), " outputs, but each input needs one output");
  LODE_ASSIGN_OR_RETURN(const Shape all, BroadcastTogether(op.x));
  for (Operand* out : op.out) out->shape = all;
  return absl::OkStatus();
}

absl::Status RunCopies(const BroadcastTensorsArgs& op, Copier& copier) {
  for (size_t i = 0; i < op.x.size(); ++i) {
    LODE_RETURN_IF_ERROR(MoveBroadcast(*op.x[i], *op.out[i], copier));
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

absl::Status RunCopies(const TileArgs& op, Copier& copier) {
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
  return copier.Copy(to, from);
}

absl::Status Infer(const MeshgridArgs& op) {
  LODE_REQUIRE(op.x.size() == op.out.size(), "there are ", op.x.size(), " inputs and ",
               op.out.size(), " outputs, but each input needs one output");
  Shape grid;
  for (const Operand* x : op.x) {
    LODE_REQUIRE(x->rank() <= 1, "an input has shape ", x->shape, ", but each must be a vector");
    grid.Append(x->numel());
  }
  for (Operand* out : op.out) out->shape = grid;
  return absl::OkStatus();
}

absl::Status RunCopies(const MeshgridArgs& op, Copier& copier) {
  for (size_t i = 0; i < op.x.size(); ++i) {
    const StridedView grid(*op.out[i]);
    StridedView spread = StridedView(op.x[i]->data, op.x[i]->dtype).BroadcastTo(grid);
    spread.strides[i] = spread.element_size;
    LODE_RETURN_IF_ERROR(copier.Copy(grid, spread));
  }
  return absl::OkStatus();
}

absl::Status Infer(const RepeatInterleaveArgs& op) {
  LODE_REQUIRE(op.x.rank() > 0, "a 0-d tensor has no axis to repeat along");
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(op.attrs.dim, op.x.rank()));
  const Operand* repeats = op.repeats_tensor;
  const int64_t size = op.x.shape[axis];
  int64_t total = 0;
  if (repeats == nullptr) {
    LODE_REQUIRE(op.attrs.repeats >= 0, "Repeats is ", op.attrs.repeats,
                 ", but may not be negative");
    total = MultiplySizes(size, op.attrs.repeats);
  } else {
    LODE_REQUIRE(Compatible(repeats->numel(), size), "RepeatsTensor has shape ", repeats->shape,
                 ", but needs one number for each of the ", size, " positions");
    if (repeats->data == nullptr) total = kUnknown;
    for (int64_t i = 0; repeats->data != nullptr && i < repeats->numel(); ++i) {
      LODE_REQUIRE(repeats->IndexAt(i) >= 0, "RepeatsTensor holds ", repeats->IndexAt(i),
                   ", but no count may be negative");
      total = AddSizes(total, repeats->IndexAt(i));
    }
  }
  op.out.shape = op.x.shape.With(axis, total);
  if (axis != 0) op.out.lod = op.x.lod;
  return absl::OkStatus();
}

absl::Status RunCopies(const RepeatInterleaveArgs& op, Copier& copier) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const int axis = WrapAxis(op.attrs.dim, op.x.rank());
  const AxisSplit split(op.x.shape, axis);
  const StridedView x(op.x.data, op.x.dtype, {split.outer, split.size, 1, split.inner});
  if (op.repeats_tensor == nullptr) {
    const StridedView out(op.out.data, op.x.dtype,
                          {split.outer, split.size, op.attrs.repeats, split.inner});
    return copier.Copy(out, x.BroadcastTo(out));
  }
  const StridedView out(op.out.data, op.x.dtype, {split.outer, op.out.shape[axis], 1, split.inner});
  for (int64_t i = 0, done = 0; i < split.size; done += op.repeats_tensor->IndexAt(i++)) {
    const int64_t count = op.repeats_tensor->IndexAt(i);
    LODE_RETURN_IF_ERROR(copier.Copy(out.Narrowed(1, done, count), x.Narrowed(1, i, count, 0)));
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
