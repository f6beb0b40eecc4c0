

#include "ops/shape/args.h"

namespace lode::kernels {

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

absl::Status RunCopies(const RegroupArgs& op, Copier& copier) {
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
    return copier.Copy({op.out.data, op.x.dtype, shape}, reordered);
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

}  // namespace lode::kernels
