// Where each element of shuffle_groups comes from, for the CPU and CUDA kernels.
#pragma once

#include "ops/vision/kernels/images.h"

namespace lode::kernels {

struct GroupShuffle {
  explicit GroupShuffle(const ShuffleGroupsArgs& op)
      : in(Images::Of(op.x.shape, ImageLayout::kNhwc)),
        out(Images::Of(op.out.shape, ImageLayout::kNhwc)),
        groups(op.grouped.shape[1]),
        members(op.grouped.shape[2]),
        plane(op.grouped.shape.Product(3, 5)) {}

  // Whether it is the usual shuffle, which keeps each value in its pixel.
  LODE_HOST_DEVICE bool within_pixels() const {
    return groups * members == in.channels && in.channels == out.channels && plane == in.pixels() &&
           plane == out.pixels();
  }

  LODE_HOST_DEVICE int64_t SourceChannel(int64_t c) const {
    return c % groups * members + c / groups;
  }

  LODE_HOST_DEVICE int64_t Source(const Position& p) const {
    if (within_pixels()) return out.At({p.image, SourceChannel(p.channel), p.y, p.x});
    const int64_t to = (p.image * out.channels + p.channel) * out.pixels() + p.y * out.width + p.x;
    const int64_t channel = to / plane % (groups * members);
    const int64_t from = to + (SourceChannel(channel) - channel) * plane;
    const int64_t from_plane = from / in.pixels();
    return in.At({from_plane / in.channels, from_plane % in.channels, 0, from % in.pixels()});
  }

  Images in;
  Images out;
  int64_t groups;
  int64_t members;
  int64_t plane;
};

}  // namespace lode::kernels
