#include <algorithm>

#include "ops/shape/args.h"
#include "ops/shape/kernels/copier.h"

namespace lode::kernels {

absl::Status Infer(const TemporalShiftArgs& op) {
  const TemporalShiftAttrs& a = op.attrs;
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, 4));
  LODE_REQUIRE(a.seg_num > 0 && (!Known(op.x.rows()) || op.x.rows() % a.seg_num == 0),
               "seg_num is ", a.seg_num, ", but must divide the number of images in ", op.x.shape);
  LODE_REQUIRE(a.shift_ratio >= 0 && a.shift_ratio <= 0.5, "shift_ratio is ", a.shift_ratio,
               ", but must be from 0 to 0.5");
  LODE_REQUIRE(a.data_format == "NCHW" || a.data_format == "NHWC", "data_format is '",
               a.data_format, "', but must be 'NCHW' or 'NHWC'");
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCopies(const TemporalShiftArgs& op, Copier& copier) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const int64_t frames = op.attrs.seg_num;
  const Shape clips = Shape{op.x.rows() / frames, frames}.Append(op.x.shape.dims().subspan(1));
  const int axis = op.attrs.data_format == "NCHW" ? 2 : 4;
  const int64_t channels = clips[axis];
  const auto share = [&](int64_t count) {
    const float rounded = static_cast<float>(channels * count) * op.attrs.shift_ratio;
    return std::min(static_cast<int64_t>(rounded), channels);
  };
  const auto move = [&](int64_t begin, int64_t end, int64_t to_frame, int64_t from_frame) {
    const auto part = [&](const Operand& whole, int64_t frame) {
      return StridedView(whole.data, whole.dtype, clips)
          .Narrowed(axis, begin, end - begin)
          .Narrowed(1, frame, frames - to_frame - from_frame);
    };
    return copier.Copy(part(op.out, to_frame), part(op.x, from_frame));
  };
  LODE_RETURN_IF_ERROR(copier.Zero(StridedView(op.out)));
  LODE_RETURN_IF_ERROR(move(0, share(1), 1, 0));
  LODE_RETURN_IF_ERROR(move(share(1), share(2), 0, 1));
  return move(share(2), channels, 0, 0);
}

}  // namespace lode::kernels
