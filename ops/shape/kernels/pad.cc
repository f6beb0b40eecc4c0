#include <algorithm>

#include "ops/shape/args.h"
#include "ops/shape/kernels/constants.h"
#include "ops/shape/kernels/entries.h"
#include "ops/shape/kernels/gradient_copier.h"

namespace lode::kernels {
namespace {

// What to add before and after each axis.
struct Margins {
  int64_t Kept(int axis, const Shape& x) const {
    return x[axis] + std::min<int64_t>(before[axis], 0) + std::min<int64_t>(after[axis], 0);
  }

  int64_t before[Shape::kMaxRank] = {};
  int64_t after[Shape::kMaxRank] = {};
};

absl::StatusOr<Margins> MarginsOf(const PaddingArgs& op) {
  const std::vector<int64_t>& paddings = op.attrs.paddings;
  int first_axis = 0;
  int axes = op.x.rank();
  if (op.attrs.kind != PaddingKind::kPad) {
    axes = op.attrs.kind == PaddingKind::kPad2d ? 2 : 3;
    LODE_RETURN_IF_ERROR(CheckRank("X", op.x, axes + 2));
    const std::string& format = op.attrs.data_format;
    const bool channels_last = format == "NHWC" || format == "NDHWC";
    LODE_REQUIRE(channels_last || format == "NCHW" || format == "NCDHW", "data_format is '", format,
                 "', but must be ", axes == 2 ? "NCHW or NHWC" : "NCDHW or NDHWC");
    first_axis = channels_last ? 1 : 2;
  }
  LODE_REQUIRE(std::ssize(paddings) == 2 * axes, "paddings is ", Entries{paddings},
               ", but must have ", 2 * axes, " entries");
  Margins margins;
  for (int i = 0; i < axes; ++i) {
    const int axis = first_axis + (op.attrs.kind == PaddingKind::kPad3d ? axes - 1 - i : i);
    margins.before[axis] = paddings[2 * i];
    margins.after[axis] = paddings[2 * i + 1];
  }
  return margins;
}

absl::Status CheckMargin(const PaddingArgs& op, int axis, int64_t margin) {
  const int64_t size = op.x.shape[axis];
  const PadMode mode = op.attrs.mode;
  if (margin == 0) return absl::OkStatus();
  const int64_t least = mode == PadMode::kConstant ? -size : 0;
  const int64_t most = mode == PadMode::kReflect                 ? size - 1
                       : mode != PadMode::kConstant && size == 0 ? 0
                                                                 : INT32_MAX;
  LODE_REQUIRE(margin >= least && margin <= most, "in this mode, axis ", axis, " of shape ",
               op.x.shape, " can be padded by ", least, " to ", most, ", but paddings is ",
               Entries{op.attrs.paddings});
  return absl::OkStatus();
}

// Fills `count` positions of an axis, going outwards in `direction` from `edge`, which is the last
// of `size` positions that hold data.
absl::Status FillMargin(const PaddingArgs& op, const StridedView& out, int axis, int64_t edge,
                        int64_t direction, int64_t count, int64_t size, Copier& copier) {
  if (count <= 0) return absl::OkStatus();
  // Walks upwards whatever the direction, which keeps runs dense.
  const auto beyond = [&](int64_t skipped, int64_t length) {
    return direction > 0 ? edge + 1 + skipped : edge - skipped - length;
  };
  const int64_t first = beyond(0, count);
  const StridedView margin = out.Narrowed(axis, first, count);
  switch (op.attrs.mode) {
    case PadMode::kConstant:
      return FillWith<double>(margin, op.out.dtype, op.attrs.value, copier);
    case PadMode::kReflect:
      return copier.Copy(margin, out.Narrowed(axis, 2 * edge - first, count, -1));
    case PadMode::kReplicate:
      return copier.Copy(margin, out.Narrowed(axis, edge, count, 0));
    case PadMode::kCircular:
      break;
  }
  for (int64_t done = 0; done < count; done += size) {
    const int64_t length = std::min(size, count - done);
    const int64_t start = beyond(done, length);
    LODE_RETURN_IF_ERROR(
        copier.Copy(out.Narrowed(axis, start, length),
                    out.Narrowed(axis, start - direction * (done + size), length)));
  }
  return absl::OkStatus();
}

// What cropping leaves of X.
StridedView KeptPart(const PaddingArgs& op, const Margins& margins) {
  StridedView kept(op.x);
  for (int axis = 0; axis < kept.rank; ++axis) {
    kept = kept.Narrowed(axis, std::max<int64_t>(-margins.before[axis], 0),
                         margins.Kept(axis, op.x.shape));
  }
  return kept;
}

// The result without its margins on the axes before `first_axis`.
StridedView FilledFrom(int first_axis, const PaddingArgs& op, const Margins& margins) {
  StridedView filled(op.out);
  for (int axis = 0; axis < first_axis; ++axis) {
    filled.data += std::max<int64_t>(margins.before[axis], 0) * filled.strides[axis];
    filled.sizes[axis] = margins.Kept(axis, op.x.shape);
  }
  return filled;
}

absl::Status FillMargins(const PaddingArgs& op, const Margins& margins, int axis, Copier& copier) {
  const StridedView filled = FilledFrom(axis, op, margins);
  const int64_t before = std::max<int64_t>(margins.before[axis], 0);
  const int64_t size = margins.Kept(axis, op.x.shape);
  LODE_RETURN_IF_ERROR(FillMargin(op, filled, axis, before, -1, before, size, copier));
  return FillMargin(op, filled, axis, before + size - 1, 1, margins.after[axis], size, copier);
}

}  // namespace

absl::Status Infer(const PaddingArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Margins margins, MarginsOf(op));
  op.out.ShapeLike(op.x);
  for (int axis = 0; axis < op.x.rank(); ++axis) {
    const int64_t before = margins.before[axis];
    const int64_t after = margins.after[axis];
    int64_t& size = op.out.shape[axis];
    if (axis == 0 && (before != 0 || after != 0)) op.out.lod = {};
    if (before == kUnknownEntry || after == kUnknownEntry) size = kUnknown;
    if (!Known(size)) continue;
    LODE_RETURN_IF_ERROR(CheckMargin(op, axis, before));
    LODE_RETURN_IF_ERROR(CheckMargin(op, axis, after));
    size += before + after;
    LODE_REQUIRE(size >= 0, "paddings ", Entries{op.attrs.paddings}, " crop more than shape ",
                 op.x.shape, " has");
  }
  return absl::OkStatus();
}

absl::Status RunCopies(const PaddingArgs& op, Copier& copier) {
  if (op.out.numel() == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const Margins margins, MarginsOf(op));
  const StridedView kept = KeptPart(op, margins);
  LODE_RETURN_IF_ERROR(copier.Copy(FilledFrom(kept.rank, op, margins), kept));
  // The filled box grows one axis at a time, so corners come from margins that are already there.
  for (int axis = kept.rank - 1; axis >= 0; --axis) {
    LODE_RETURN_IF_ERROR(FillMargins(op, margins, axis, copier));
  }
  return absl::OkStatus();
}

absl::Status RunCopies(const PaddingBackwardArgs& op, Copier& copier) {
  if (op.d_x == nullptr) return absl::OkStatus();
  LODE_RETURN_IF_ERROR(copier.Zero(StridedView(*op.d_x)));
  if (op.d_out.numel() == 0) return absl::OkStatus();
  Operand folded = {.dtype = op.d_out.dtype, .shape = op.d_out.shape, .data = op.d_out.data};
  const PaddingArgs forward = {*op.d_x, folded, op.attrs, op.scratch};
  LODE_ASSIGN_OR_RETURN(const Margins margins, MarginsOf(forward));
  if (op.attrs.mode != PadMode::kConstant) {
    folded.data = op.scratch.Take<std::byte>(folded.byte_size());
    LODE_RETURN_IF_ERROR(copier.Copy(StridedView(folded), StridedView(op.d_out)));
    ReverseCopier reverse(copier, Reads::kRepeatedly);
    for (int axis = 0; axis < folded.rank(); ++axis) {
      LODE_RETURN_IF_ERROR(FillMargins(forward, margins, axis, reverse));
    }
  }
  return copier.Copy(KeptPart(forward, margins), FilledFrom(folded.rank(), forward, margins));
}

}  // namespace lode::kernels
