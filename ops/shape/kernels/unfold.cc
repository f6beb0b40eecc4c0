#include <algorithm>

#include "ops/shape/args.h"
#include "ops/shape/kernels/entries.h"
#include "ops/shape/kernels/gradient_copier.h"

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

absl::Status RunCopies(const UnfoldArgs& op, Copier& copier) {
  if (op.y.numel() == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const UnfoldViews views, ViewsOf(op));
  if (views.padded.data != op.x.data) {
    LODE_RETURN_IF_ERROR(copier.Zero(views.padded));
    LODE_RETURN_IF_ERROR(copier.Copy(views.inside, StridedView(op.x)));
  }
  return copier.Copy(views.unfolded, views.windows);
}

absl::Status RunCopies(const UnfoldBackwardArgs& op, Copier& copier) {
  if (op.d_x == nullptr || op.d_x->numel() == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const UnfoldViews views,
                        ViewsOf({*op.d_x, AsOutput(op.d_y), op.attrs, op.scratch}));
  LODE_RETURN_IF_ERROR(copier.Zero(views.padded));
  // Windows overlap, but not at any one of their positions.
  for (int64_t row = 0; row < views.windows.sizes[1]; ++row) {
    for (int64_t column = 0; column < views.windows.sizes[2]; ++column) {
      LODE_RETURN_IF_ERROR(copier.Add(views.windows.Narrowed(1, row, 1).Narrowed(2, column, 1),
                                      views.unfolded.Narrowed(1, row, 1).Narrowed(2, column, 1)));
    }
  }
  if (views.padded.data == op.d_x->data) return absl::OkStatus();
  return copier.Copy(StridedView(*op.d_x), views.inside);
}

}  // namespace lode::kernels
