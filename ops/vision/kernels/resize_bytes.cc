#include "ops/vision/kernels/resize_bytes.h"

#include <algorithm>

namespace lode::kernels {

void ResizeBytes(const Volumes& in, const Volumes& out, const std::array<ResizeAxis, 3>& axes,
                 bool nearest, const Operand& x, Operand& resized) {
  const auto between = [&](int axis, int64_t i) -> simd::Blend {
    if (axis < in.first_axis()) return {0, 0, 0};
    return nearest ? simd::Blend{axes[axis].Nearest(i), 0, 0} : axes[axis].Between(i);
  };
  // Truncation shows the last bit, so the corners are weighed and added in Paddle's order.
  const std::array<int, 3> bit_of_axis = in.axes == 2 ? std::array{2, 0, 1} : std::array{2, 1, 0};
  const int corners = nearest ? 1 : 1 << in.axes;
  const auto blend = [&](const uint8_t* plane, const Voxel& v) {
    const simd::Blend sides[] = {between(0, v[0]), between(1, v[1]), between(2, v[2])};
    float sum = 0;
    for (int corner = 0; corner < corners; ++corner) {
      const auto is_far = [&](int axis) { return (corner >> bit_of_axis[axis] & 1) != 0; };
      Voxel source;
      for (int axis = 0; axis < 3; ++axis)
        source[axis] = is_far(axis) ? sides[axis].second : sides[axis].first;
      float term = plane[in.Offset(source)];
      for (int axis = 0; axis < 3; ++axis)
        term *= is_far(axis) ? sides[axis].weight : 1 - sides[axis].weight;
      sum += term;
    }
    return std::clamp(sum, 0.0F, 255.0F);
  };
  for (int64_t i = 0; i < out.batch * out.channels; ++i) {
    const uint8_t* from = x.as<uint8_t>() + in.Plane(i / out.channels, i % out.channels);
    uint8_t* to = resized.as<uint8_t>() + out.Plane(i / out.channels, i % out.channels);
    ForEachVoxel({}, out.sizes,
                 [&](const Voxel& v) { to[out.Offset(v)] = static_cast<uint8_t>(blend(from, v)); });
  }
}

}  // namespace lode::kernels
