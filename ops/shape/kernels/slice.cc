#include <algorithm>

#include "ops/shape/args.h"
#include "ops/shape/kernels/constants.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {
namespace {

// The attributes that describe a box.
struct SliceBounds {
  struct Positions {
    int64_t first;
    int64_t count;
    int64_t step;
  };

  // What can be checked while some bounds are made up or unknown.
  absl::Status Check(int rank) const {
    LODE_REQUIRE(starts.size() == axes.size() && ends.size() == axes.size() &&
                     (steps.empty() || steps.size() == axes.size()),
                 "there are ", axes.size(), " axes, ", starts.size(), " starts, ", ends.size(),
                 " ends and ", steps.size(), " steps, but each axis needs one of each");
    LODE_REQUIRE(rank > 0 || axes.empty(), "a 0-d tensor has no axis to slice");
    LODE_ASSIGN_OR_RETURN(const AxisSet sliced, AxisSet::Of(axes, rank));
    LODE_REQUIRE(sliced.size() == axes.size(), "axes ", Entries{axes}, " name one twice");
    LODE_REQUIRE(std::count(steps.begin(), steps.end(), 0) == 0, "the steps are ", Entries{steps},
                 ", but none may be 0");
    return AxisSet::Of(dropped, rank).status();
  }

  bool Drops(int axis, int rank) const {
    return std::any_of(dropped.begin(), dropped.end(),
                       [&](int64_t entry) { return WrapAxis(entry, rank) == axis; });
  }

  // What entry `i` of the bounds takes of a shape whose size there is Known.
  Positions Resolve(size_t i, const Shape& shape) const {
    const int axis = WrapAxis(axes[i], shape.rank());
    const int64_t size = shape[axis];
    const int64_t step = steps.empty() ? 1 : std::max(steps[i], -INT64_MAX);
    const bool drops = Drops(axis, shape.rank());
    // Paddle writes x[i] as x[i:i + 1], even when i turns out to be -1.
    if (starts[i] == -1 && ends[i] == 0 && size > 0 && drops) return {size - 1, 1, 1};
    const int64_t lowest = step > 0 ? 0 : -1;
    const auto bound = [&](int64_t value) {
      return std::clamp(value < 0 ? value + size : value, lowest, lowest + size);
    };
    // Files spell an open bound as the furthest int32, however long the axis is.
    const bool open_start = step < 0 && starts[i] == INT32_MAX;
    const bool open_end = step > 0 ? ends[i] == INT32_MAX && !(drops && starts[i] == INT32_MAX - 1)
                                   : ends[i] == -1 || ends[i] == -INT32_MAX || ends[i] == INT32_MIN;
    const int64_t first = open_start ? size - 1 : bound(starts[i]);
    const int64_t end = !open_end ? bound(ends[i]) : step > 0 ? size : -1;
    const int64_t span = step > 0 ? end - first : first - end;
    return {first, span > 0 ? (span - 1) / std::abs(step) + 1 : 0, step};
  }

  // The box, without the dropped axes, and with an axis of size 1 before each of `added`.
  absl::StatusOr<StridedView> ViewOf(const Operand& tensor,
                                     absl::Span<const int64_t> added = {}) const {
    StridedView box(tensor);
    for (size_t i = 0; i < axes.size(); ++i) {
      const auto [first, count, step] = Resolve(i, tensor.shape);
      box = box.Narrowed(WrapAxis(axes[i], box.rank), first, count, step);
    }
    StridedView view = box.WithoutAxes();
    for (int axis = 0; axis < box.rank; ++axis) {
      for (; !added.empty() && added.front() <= axis; added.remove_prefix(1)) view.AddAxis(1, 0);
      if (!Drops(axis, box.rank)) {
        view.AddAxis(box.sizes[axis], box.strides[axis]);
        continue;
      }
      LODE_REQUIRE(box.sizes[axis] == 1, "starts ", Entries{starts}, " and ends ", Entries{ends},
                   " take ", box.sizes[axis], " positions on axis ", axis, " of shape ",
                   tensor.shape, ", but must take one, as that axis is dropped");
    }
    for (; !added.empty(); added.remove_prefix(1)) view.AddAxis(1, 0);
    return view;
  }

  absl::Span<const int64_t> axes;
  absl::Span<const int64_t> starts;
  absl::Span<const int64_t> ends;
  absl::Span<const int64_t> steps;  // Empty for all ones.
  absl::Span<const int64_t> dropped;
};

SliceBounds BoundsOf(const SlicingAttrs& attrs) {
  return {attrs.axes, attrs.starts, attrs.ends, attrs.strides, attrs.decrease_axis};
}

SliceBounds BoundsOf(const SetValueAttrs& attrs) {
  return {attrs.axes, attrs.starts, attrs.ends, attrs.steps, attrs.decrease_axes};
}

}  // namespace

absl::Status Infer(const SlicingArgs& op) {
  const SliceBounds bounds = BoundsOf(op.attrs);
  const int rank = op.input.rank();
  LODE_RETURN_IF_ERROR(bounds.Check(rank));
  Shape box = op.input.shape;
  op.out.lod = op.input.lod;
  for (size_t i = 0; i < bounds.axes.size(); ++i) {
    const int axis = WrapAxis(bounds.axes[i], rank);
    const bool unknown = op.attrs.kind == SlicingKind::kSlice &&
                         (bounds.starts[i] == kUnknownEntry || bounds.ends[i] == kUnknownEntry);
    box[axis] = unknown || !Known(box[axis]) ? kUnknown : bounds.Resolve(i, op.input.shape).count;
    if (axis == 0) op.out.lod = {};
  }
  op.out.shape = {};
  for (int axis = 0; axis < rank; ++axis) {
    if (!bounds.Drops(axis, rank)) op.out.shape.Append(box[axis]);
  }
  return absl::OkStatus();
}

absl::Status RunCopies(const SlicingArgs& op, Copier& copier) {
  LODE_ASSIGN_OR_RETURN(const StridedView box, BoundsOf(op.attrs).ViewOf(op.input));
  return copier.Copy(StridedView(op.out), box);
}

absl::Status Infer(const SetValueArgs& op) {
  LODE_RETURN_IF_ERROR(BoundsOf(op.attrs).Check(op.input.rank()));
  LODE_REQUIRE(op.attrs.none_axes.size() <= Shape::kMaxRank, "none_axes has ",
               op.attrs.none_axes.size(), " entries, but at most ", Shape::kMaxRank,
               " are possible");
  op.out.ShapeLike(op.input);
  if (op.value_tensor != nullptr) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const Shape shape, ShapeOfEntries("shape", op.attrs.shape));
  LODE_RETURN_IF_ERROR(ByteSize(op.out.dtype, shape).status());
  return ConstantList(op.attrs).CheckFills(shape);
}

absl::Status RunCopies(const SetValueArgs& op, Copier& copier) {
  LODE_ASSIGN_OR_RETURN(const StridedView box,
                        BoundsOf(op.attrs).ViewOf(op.out, op.attrs.none_axes));
  const Shape shape = op.value_tensor != nullptr ? op.value_tensor->shape : Shape(op.attrs.shape);
  LODE_RETURN_IF_ERROR(CheckBroadcastsTo(shape, absl::MakeConstSpan(box.sizes, box.rank)));
  void* data = op.value_tensor != nullptr ? op.value_tensor->data : nullptr;
  // The value is set aside if it is a list of constants, or is the very bytes to be changed.
  if (op.value_tensor == nullptr || data == op.out.data) {
    data = op.scratch.Take<uint64_t>(shape.numel());
    LODE_RETURN_IF_ERROR(
        op.value_tensor == nullptr
            ? ConstantList(op.attrs).Write(op.out.dtype, data, copier)
            : copier.Copy({data, op.out.dtype, shape}, StridedView(*op.value_tensor)));
  }
  LODE_RETURN_IF_ERROR(copier.CopyUnlessInPlace(op.out, op.input));
  return copier.Copy(box, StridedView(data, op.out.dtype, shape).BroadcastTo(box));
}

absl::Status RunCopies(const SetValueBackwardArgs& op, Copier& copier) {
  const SliceBounds bounds = BoundsOf(op.attrs);
  if (const Operand* d_value = op.d_value_tensor) {
    LODE_ASSIGN_OR_RETURN(const StridedView box, bounds.ViewOf(op.d_out, op.attrs.none_axes));
    LODE_RETURN_IF_ERROR(
        CheckBroadcastsTo(d_value->shape, absl::MakeConstSpan(box.sizes, box.rank)));
    LODE_RETURN_IF_ERROR(copier.Zero(StridedView(*d_value)));
    LODE_RETURN_IF_ERROR(copier.Add(StridedView(*d_value).BroadcastTo(box), box));
  }
  if (op.d_input == nullptr) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const StridedView box, bounds.ViewOf(*op.d_input));
  LODE_RETURN_IF_ERROR(copier.CopyUnlessInPlace(*op.d_input, op.d_out));
  return copier.Zero(box);
}

}  // namespace lode::kernels
