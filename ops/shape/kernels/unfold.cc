#include <algorithm>

#include "ops/shape/args.h"
#include "ops/shape/kernels/copier.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {
namespace {

// What unfold and fold have in common. It views the op's attributes, so that Infer need not copy
// them.
struct Unfolding {
  template <class Attrs>
  Unfolding(const Operand& images_operand, const Attrs& attrs)
      : images(images_operand),
        kernel_sizes(attrs.kernel_sizes),
        strides(attrs.strides),
        paddings(attrs.paddings),
        dilations(attrs.dilations) {}

  // The number of window positions along the height (0) or the width (1).
  int64_t Positions(int side) const {
    if (!Known(images.shape[2 + side])) return kUnknown;
    const int64_t room = images.shape[2 + side] + paddings[side] + paddings[2 + side] -
                         dilations[side] * (kernel_sizes[side] - 1);
    return room > 0 ? (room - 1) / strides[side] + 1 : 0;
  }

  const Operand& images;
  absl::Span<const int64_t> kernel_sizes;
  absl::Span<const int64_t> strides;
  absl::Span<const int64_t> paddings;
  absl::Span<const int64_t> dilations;
};

absl::Status CheckWindowList(const char* name, absl::Span<const int64_t> list, size_t size,
                             int least) {
  const auto fits = [&](int64_t entry) { return entry >= least && entry <= INT32_MAX; };
  LODE_REQUIRE(list.size() == size && std::all_of(list.begin(), list.end(), fits), name, " is ",
               Entries{list}, ", but must be ", size, " numbers of at least ", least);
  return absl::OkStatus();
}

absl::StatusOr<Shape> UnfoldedShape(const Unfolding& u) {
  LODE_RETURN_IF_ERROR(CheckWindowList("kernel_sizes", u.kernel_sizes, 2, 1));
  LODE_RETURN_IF_ERROR(CheckWindowList("strides", u.strides, 2, 1));
  LODE_RETURN_IF_ERROR(CheckWindowList("dilations", u.dilations, 2, 1));
  LODE_RETURN_IF_ERROR(CheckWindowList("paddings", u.paddings, 4, 0));
  const Shape& in = u.images.shape;
  const Shape shape = {in[0], MultiplySizes(in[1], u.kernel_sizes[0] * u.kernel_sizes[1]),
                       MultiplySizes(u.Positions(0), u.Positions(1))};
  LODE_REQUIRE(shape[2] != 0, "a window of ", Entries{u.kernel_sizes},
               " does not fit in images of shape ", in);
  return shape;
}

struct UnfoldViews {
  StridedView padded;    // The images themselves if there is no padding, or else scratch memory.
  StridedView inside;    // Where the images lie in that.
  StridedView windows;   // Of that, as [planes, window rows, window columns, rows, columns].
  StridedView unfolded;  // With the same axes.
};

absl::StatusOr<UnfoldViews> ViewsOf(const Unfolding& u, const Operand& unfolded, Scratch& scratch) {
  const Shape& in = u.images.shape;
  const Shape shape = {in[0], in[1], in[2] + u.paddings[0] + u.paddings[2],
                       in[3] + u.paddings[1] + u.paddings[3]};
  StridedView padded(u.images);
  if (shape != in) {
    LODE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(u.images.dtype, shape));
    padded = {scratch.Take<std::byte>(bytes), u.images.dtype, shape};
  }
  StridedView windows = padded.WithoutAxes().AddAxis(in[0] * in[1], padded.strides[1]);
  for (const int side : {0, 1}) {
    windows.AddAxis(u.kernel_sizes[side],
                    MultiplySizes(u.dilations[side], padded.strides[2 + side]));
  }
  for (const int side : {0, 1}) {
    windows.AddAxis(u.Positions(side), MultiplySizes(u.strides[side], padded.strides[2 + side]));
  }
  return UnfoldViews{
      padded,
      padded.Narrowed(2, u.paddings[0], in[2]).Narrowed(3, u.paddings[1], in[3]),
      windows,
      {unfolded.data, unfolded.dtype, Shape(absl::MakeConstSpan(windows.sizes, windows.rank))}};
}

// Sets the images to the sum of the windows.
absl::Status FoldWindows(const Unfolding& u, const Operand& unfolded, Scratch& scratch,
                         Copier& copier) {
  if (u.images.numel() == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const UnfoldViews views, ViewsOf(u, unfolded, scratch));
  LODE_RETURN_IF_ERROR(copier.Zero(views.padded));
  // Windows overlap, but not at any one of their positions.
  for (int64_t row = 0; row < views.windows.sizes[1]; ++row) {
    for (int64_t column = 0; column < views.windows.sizes[2]; ++column) {
      LODE_RETURN_IF_ERROR(copier.Add(views.windows.Narrowed(1, row, 1).Narrowed(2, column, 1),
                                      views.unfolded.Narrowed(1, row, 1).Narrowed(2, column, 1)));
    }
  }
  if (views.padded.data == u.images.data) return absl::OkStatus();
  return copier.Copy(StridedView(u.images), views.inside);
}

}  // namespace

absl::Status Infer(const UnfoldArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, 4));
  LODE_ASSIGN_OR_RETURN(op.y.shape, UnfoldedShape({op.x, op.attrs}));
  return absl::OkStatus();
}

absl::Status RunCopies(const UnfoldArgs& op, Copier& copier) {
  if (op.y.numel() == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const UnfoldViews views, ViewsOf({op.x, op.attrs}, op.y, op.scratch));
  if (views.padded.data != op.x.data) {
    LODE_RETURN_IF_ERROR(copier.Zero(views.padded));
    LODE_RETURN_IF_ERROR(copier.Copy(views.inside, StridedView(op.x)));
  }
  return copier.Copy(views.unfolded, views.windows);
}

absl::Status RunCopies(const UnfoldBackwardArgs& op, Copier& copier) {
  if (op.d_x == nullptr) return absl::OkStatus();
  return FoldWindows({*op.d_x, op.attrs}, op.d_y, op.scratch, copier);
}

absl::Status Infer(const FoldArgs& op) {
  const FoldAttrs& a = op.attrs;
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, 3));
  LODE_RETURN_IF_ERROR(CheckWindowList("output_sizes", a.output_sizes, 2, 1));
  LODE_RETURN_IF_ERROR(CheckWindowList("kernel_sizes", a.kernel_sizes, 2, 1));
  const int64_t rows = op.x.shape[1];
  const int64_t window = a.kernel_sizes[0] * a.kernel_sizes[1];
  op.y.shape = {op.x.shape[0], Known(rows) ? rows / window : kUnknown, a.output_sizes[0],
                a.output_sizes[1]};
  LODE_ASSIGN_OR_RETURN(const Shape unfolded, UnfoldedShape({op.y, a}));
  return CheckShape("X", op.x, unfolded);
}

absl::Status RunCopies(const FoldArgs& op, Copier& copier) {
  return FoldWindows({op.y, op.attrs}, op.x, op.scratch, copier);
}

}  // namespace lode::kernels
