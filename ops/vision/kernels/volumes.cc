#include "ops/vision/kernels/volumes.h"

namespace lode::kernels {

absl::StatusOr<Volumes> Volumes::Of(const char* slot, const Operand& input, int axes,
                                    bool channels_last) {
  LODE_RETURN_IF_ERROR(CheckRank(slot, input, axes + 2));
  const Shape& shape = input.shape;
  Volumes volumes = {shape[0], shape[channels_last ? axes + 1 : 1], {1, 1, 1}, axes, channels_last};
  for (int i = 0; i < axes; ++i) {
    const int64_t size = shape[i + (channels_last ? 1 : 2)];
    LODE_REQUIRE(size != 0, "input ", slot, " has shape ", shape,
                 ", but its spatial sizes must be at least 1");
    volumes.sizes[volumes.first_axis() + i] = size;
  }
  return volumes;
}

Shape Volumes::shape() const {
  Shape shape = {batch};
  if (!channels_last) shape.Append(channels);
  shape.Append(absl::MakeConstSpan(sizes).last(axes));
  return channels_last ? shape.Append(channels) : shape;
}

}  // namespace lode::kernels
