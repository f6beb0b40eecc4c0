// A batch of signals or volumes in either layout, seen as volumes.
#pragma once

#include <array>

#include "ops/vision/args.h"

namespace lode::kernels {

using Voxel = std::array<int64_t, 3>;

struct Volumes {
  // `input` must have 1 to 3 spatial `axes`. They are the last of the three; the others have
  // size 1.
  static absl::StatusOr<Volumes> Of(const char* slot, const Operand& input, int axes,
                                    bool channels_last);

  Shape shape() const;
  int first_axis() const { return 3 - axes; }
  int64_t voxels() const { return sizes[0] * sizes[1] * sizes[2]; }
  int64_t voxel_stride() const { return channels_last ? channels : 1; }

  // Indices: of a channel's first voxel, and from there of any other.
  int64_t Plane(int64_t item, int64_t channel) const {
    return item * channels * voxels() + channel * (channels_last ? 1 : voxels());
  }
  int64_t Offset(const Voxel& v) const {
    return ((v[0] * sizes[1] + v[1]) * sizes[2] + v[2]) * voxel_stride();
  }

  int64_t batch;
  int64_t channels;
  Voxel sizes;
  int axes;
  bool channels_last;
};

template <class Visitor>
void ForEachVoxel(const Voxel& begin, const Voxel& end, const Visitor& visit) {
  Voxel v;
  for (v[0] = begin[0]; v[0] < end[0]; ++v[0]) {
    for (v[1] = begin[1]; v[1] < end[1]; ++v[1]) {
      for (v[2] = begin[2]; v[2] < end[2]; ++v[2]) visit(v);
    }
  }
}

}  // namespace lode::kernels
