#include <algorithm>

#include "ops/shape/entries.h"
#include "ops/shape/reverse_mover.h"

namespace lode::kernels {
namespace {

// The number of window positions along the height (0) or the width (1).
int64_t UnfoldedPositions(const UnfoldArgs& op, int side) {
  const UnfoldAttrs& attrs = op.attrs;
  if (!Known(op.x.shape[2 + side])) return kUnknown;
  const int64_t room = op.x.shape[2 + side] + attrs.paddings[side] + attrs.paddings[2 + side] -
                       attrs.dilations[side] * (attrs.kernel_sizes[side] - 1);
  return room > 0 ? (room - 1) / attrs.strides[side] + 1 : 0;
}

struct UnfoldViews {
  StridedView padded;    // X itself if there is no padding, and otherwise scratch memory.
  StridedView inside;    // Where X lies in that.
  StridedView windows;   // Of that, as [planes, window rows, window columns, rows, columns].
  StridedView unfolded;  // Y, with the same axes.
};

absl::StatusOr<UnfoldViews> ViewsOf(const UnfoldArgs& op) {
  const UnfoldAttrs& attrs = op.attrs;
  const Shape& in = op.x.shape;
  const Shape shape = {in[0], in[1], in[2] + attrs.paddings[0] + attrs.paddings[2],
                       in[3] + attrs.paddings[1] + attrs.paddings[3]};
  StridedView padded(op.x);
  if (shape != in) {
    LODE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(op.x.dtype, shape));
    padded = {op.scratch.Take<std::byte>(bytes), op.x.dtype, shape};
  }
  StridedView windows = padded.WithoutAxes().AddAxis(in[0] * in[1], padded.strides[1]);
  for (const int side : {0, 1}) {
    windows.AddAxis(attrs.kernel_sizes[side],
                    MultiplySizes(attrs.dilations[side], padded.strides[2 + side]));
  }
  for (const int side : {0, 1}) {
    windows.AddAxis(UnfoldedPositions(op, side),
                    MultiplySizes(attrs.strides[side], padded.strides[2 + side]));
  }
  return UnfoldViews{
      padded,
      padded.Narrowed(2, attrs.paddings[0], in[2]).Narrowed(3, attrs.paddings[1], in[3]),
      windows,
      {op.y.data, op.x.dtype, Shape(absl::MakeConstSpan(windows.sizes, windows.rank))}};
}

}  // namespace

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

absl::Status Move(const MeshgridArgs& op, Mover& mover) {
  for (size_t i = 0; i < op.x.size(); ++i) {
    const StridedView grid(*op.out[i]);
    StridedView spread = StridedView(op.x[i]->data, op.x[i]->dtype).BroadcastTo(grid);
    spread.strides[i] = spread.element_size;
    LODE_RETURN_IF_ERROR(mover.Copy(grid, spread));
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

absl::Status Move(const RepeatInterleaveArgs& op, Mover& mover) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const int axis = WrapAxis(op.attrs.dim, op.x.rank());
  const AxisSplit split(op.x.shape, axis);
  const StridedView x(op.x.data, op.x.dtype, {split.outer, split.size, 1, split.inner});
  if (op.repeats_tensor == nullptr) {
    const StridedView out(op.out.data, op.x.dtype,
                          {split.outer, split.size, op.attrs.repeats, split.inner});
    return mover.Copy(out, x.BroadcastTo(out));
  }
  const StridedView out(op.out.data, op.x.dtype, {split.outer, op.out.shape[axis], 1, split.inner});
  for (int64_t i = 0, done = 0; i < split.size; done += op.repeats_tensor->IndexAt(i++)) {
    const int64_t count = op.repeats_tensor->IndexAt(i);
    LODE_RETURN_IF_ERROR(mover.Copy(out.Narrowed(1, done, count), x.Narrowed(1, i, count, 0)));
  }
  return absl::OkStatus();
}

absl::Status Infer(const RegroupArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, 4));
  const int64_t factor = op.attrs.factor;
  const int channels = op.attrs.data_format == ChannelPosition::kNchw ? 1 : 3;
  const bool shuffles = op.attrs.kind == RegroupKind::kPixelShuffle;
  const bool unshuffles = op.attrs.kind == RegroupKind::kPixelUnshuffle;
  op.out.shape = op.x.shape;
  for (int axis = 1; axis < 4; ++axis) {
    int64_t& size = op.out.shape[axis];
    const bool divided = unshuffles != (axis == channels);
    LODE_REQUIRE(factor > 0 && (!divided || !Known(size) || size % factor == 0), factor,
                 " must be positive and divide the ", unshuffles ? "height and width" : "channels",
                 " of shape ", op.x.shape);
    const int64_t step = axis == channels ? MultiplySizes(factor, factor) : factor;
    if (!(shuffles || unshuffles) || !Known(size)) continue;
    LODE_REQUIRE(!divided || size % step == 0, "the square of ", factor,
                 " must divide the channels of shape ", op.x.shape);
    size = divided ? size / step : MultiplySizes(size, step);
  }
  return absl::OkStatus();
}

absl::Status Move(const RegroupArgs& op, Mover& mover) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const int64_t factor = op.attrs.factor;
  const bool planar = op.attrs.data_format == ChannelPosition::kNchw;
  const Shape& in = op.x.shape;
  const Shape& out = op.out.shape;
  // Each is a transposition of X with some of its axes split in two.
  const auto transpose = [&](const Shape& split, std::initializer_list<int> order) {
    const StridedView x(op.x.data, op.x.dtype, split);
    StridedView reordered = x.WithoutAxes();
    Shape shape;
    for (const int axis : order) {
      reordered.AddAxis(x.sizes[axis], x.strides[axis]);
      shape.Append(x.sizes[axis]);
    }
    return mover.Copy({op.out.data, op.x.dtype, shape}, reordered);
  };
  if (op.attrs.kind == RegroupKind::kPixelShuffle) {
    return planar ? transpose({in[0], out[1], factor, factor, in[2], in[3]}, {0, 1, 4, 2, 5, 3})
                  : transpose({in[0], in[1], in[2], out[3], factor, factor}, {0, 1, 4, 2, 5, 3});
  }
  if (op.attrs.kind != RegroupKind::kPixelUnshuffle) {
    const AxisSplit split(in, planar ? 1 : 3);
    return transpose({split.outer, factor, split.size / factor, split.inner}, {0, 2, 1, 3});
  }
  return planar ? transpose({in[0], in[1], out[2], factor, out[3], factor}, {0, 1, 3, 5, 2, 4})
                : transpose({in[0], out[1], factor, out[2], factor, in[3]}, {0, 1, 3, 5, 2, 4});
}

absl::Status Infer(const UnfoldArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, 4));
  const auto check = [](const char* name, absl::Span<const int64_t> list, size_t size, int least) {
    const auto fits = [&](int64_t entry) { return entry >= least && entry <= INT32_MAX; };
    LODE_REQUIRE(list.size() == size && std::all_of(list.begin(), list.end(), fits), name, " is ",
                 Entries{list}, ", but must be ", size, " numbers of at least ", least);
    return absl::OkStatus();
  };
  LODE_RETURN_IF_ERROR(check("kernel_sizes", op.attrs.kernel_sizes, 2, 1));
  LODE_RETURN_IF_ERROR(check("strides", op.attrs.strides, 2, 1));
  LODE_RETURN_IF_ERROR(check("dilations", op.attrs.dilations, 2, 1));
  LODE_RETURN_IF_ERROR(check("paddings", op.attrs.paddings, 4, 0));
  const int64_t window = op.attrs.kernel_sizes[0] * op.attrs.kernel_sizes[1];
  op.y.shape = {op.x.shape[0], MultiplySizes(op.x.shape[1], window),
                MultiplySizes(UnfoldedPositions(op, 0), UnfoldedPositions(op, 1))};
  LODE_REQUIRE(op.y.shape[2] != 0, "a window of ", Entries{op.attrs.kernel_sizes},
               " does not fit in images of shape ", op.x.shape);
  return absl::OkStatus();
}

absl::Status Move(const UnfoldArgs& op, Mover& mover) {
  if (op.y.numel() == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const UnfoldViews views, ViewsOf(op));
  if (views.padded.data != op.x.data) {
    LODE_RETURN_IF_ERROR(mover.Zero(views.padded));
    LODE_RETURN_IF_ERROR(mover.Copy(views.inside, StridedView(op.x)));
  }
  return mover.Copy(views.unfolded, views.windows);
}

absl::Status Move(const UnfoldBackwardArgs& op, Mover& mover) {
  if (op.d_x == nullptr || op.d_x->numel() == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const UnfoldViews views,
                        ViewsOf({*op.d_x, AsOutput(op.d_y), op.attrs, op.scratch}));
  LODE_RETURN_IF_ERROR(mover.Zero(views.padded));
  // Windows overlap, but not at any one of their positions.
  for (int64_t row = 0; row < views.windows.sizes[1]; ++row) {
    for (int64_t column = 0; column < views.windows.sizes[2]; ++column) {
      LODE_RETURN_IF_ERROR(mover.Add(views.windows.Narrowed(1, row, 1).Narrowed(2, column, 1),
                                     views.unfolded.Narrowed(1, row, 1).Narrowed(2, column, 1)));
    }
  }
  if (views.padded.data == op.d_x->data) return absl::OkStatus();
  return mover.Copy(StridedView(*op.d_x), views.inside);
}

absl::Status Infer(const CropArgs& op) {
  const std::vector<int64_t>& sizes = op.attrs.shape;
  const std::vector<int64_t>& offsets = op.attrs.offsets;
  const auto mismatch = [&] {
    return Invalid("shape ", Entries{sizes}, " at offsets ", Entries{offsets},
                   " is not a box inside shape ", op.x.shape);
  };
  if (std::ssize(sizes) != op.x.rank() || (!offsets.empty() && offsets.size() != sizes.size())) {
    return mismatch();
  }
  op.out.shape = op.x.shape;
  for (int axis = 0; axis < op.x.rank(); ++axis) {
    const int64_t offset = offsets.empty() ? 0 : offsets[axis];
    const bool known = Known(op.x.shape[axis]) && offset != kUnknownEntry;
    if (known && (offset < 0 || offset > op.x.shape[axis])) return mismatch();
    const int64_t room = known ? op.x.shape[axis] - offset : kUnknown;
    const int64_t size = sizes[axis] == -1 ? room : SizeOfEntry(sizes[axis]);
    if (size < kUnknown || (known && size > room)) return mismatch();
    op.out.shape[axis] = size;
  }
  return absl::OkStatus();
}

absl::Status Move(const CropArgs& op, Mover& mover) {
  StridedView box(op.x);
  for (int axis = 0; axis < box.rank; ++axis) {
    const int64_t offset = op.attrs.offsets.empty() ? 0 : op.attrs.offsets[axis];
    LODE_REQUIRE(offset >= 0, "offsets is ", Entries{op.attrs.offsets},
                 ", but none may be negative");
    box = box.Narrowed(axis, offset, op.out.shape[axis]);
  }
  return mover.Copy(StridedView(op.out), box);
}

}  // namespace lode::kernels
