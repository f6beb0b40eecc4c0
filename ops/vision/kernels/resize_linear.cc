#include <algorithm>
#include "ops/vision/kernels/resize_backward.h"
#include "ops/vision/kernels/resize_bytes.h"
#include "ops/vision/kernels/resize_target.h"
#include "ops/vision/kernels/volumes.h"

namespace lode::kernels {
namespace {

struct Interpolation {
  template <class Args>
  static absl::StatusOr<Interpolation> Of(const Args& op) {
    const InterpolateAttrs& a = op.attrs;
    const int count = a.interp_method == BlendMethod::kLinear ? 1 : 3;
    LODE_ASSIGN_OR_RETURN(const Volumes in,
                          Volumes::Of("X", op.x, count, a.data_layout == ImageLayout::kNhwc));
    const ResizeRequest request = {
        op.size_tensor, op.out_size,   op.scale_tensor,
        a.scale,        a.exact_scale, Shape{a.out_d, a.out_h, a.out_w}.Slice(in.first_axis(), 3),
        a.size_only};
    Interpolation result = {in, in};
    for (int i = in.first_axis(); i < 3; ++i) {
      LODE_ASSIGN_OR_RETURN(const ResizeTarget target,
                            request.Target(i - in.first_axis(), in.sizes[i]));
      result.out.sizes[i] = target.size;
      result.axes[i] =
          target.From(in.sizes[i], a.align_corners, a.align_mode, a.centre_lone_output);
    }
    return result;
  }

  simd::Blend Between(int axis, int64_t i) const {
    // With all sizes unchanged it is a copy, whatever the scale.
    const bool copy = axis < in.first_axis() || in.sizes == out.sizes;
    return copy ? simd::Blend{i, i, 0} : axes[axis].Between(i);
  }

  const simd::Blend* Tabulate(int axis, Scratch& scratch) const {
    auto* table = scratch.Take<simd::Blend>(out.sizes[axis]);
    for (int64_t i = 0; i < out.sizes[axis]; ++i) table[i] = Between(axis, i);
    return table;
  }

  Volumes in;
  Volumes out;
  std::array<ResizeAxis, 3> axes = {};
};

}  // namespace

absl::Status Infer(const InterpolateArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Interpolation resizing, Interpolation::Of(op));
  op.out.shape = resizing.out.shape();
  op.out.lod = op.x.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const InterpolateArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Interpolation resizing, Interpolation::Of(op));
  if (op.out.numel() == 0) return absl::OkStatus();
  if (op.x.dtype == DType::kUInt8) {
    if (resizing.in.sizes == resizing.out.sizes) {
      std::copy_n(op.x.as<uint8_t>(), op.x.numel(), op.out.as<uint8_t>());
    } else {
      ResizeBytes(resizing.in, resizing.out, resizing.axes, /*nearest=*/false, op.x, op.out);
    }
    return absl::OkStatus();
  }
  const simd::Blend* tables[3];
  for (int axis = 0; axis < 3; ++axis) tables[axis] = resizing.Tabulate(axis, op.scratch);
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const auto blend = [&](const T* plane, const Voxel& v) {
      const auto along = [&](int axis, const auto& value) -> T {
        const simd::Blend& between = tables[axis][v[axis]];
        if (between.first == between.second) return value(between.first);
        return value(between.first) * (1 - between.weight) + value(between.second) * between.weight;
      };
      return along(0, [&](int64_t z) {
        return along(1, [&](int64_t y) {
          return along(2, [&](int64_t x) { return plane[resizing.in.Offset({z, y, x})]; });
        });
      });
    };
    const Volumes& out = resizing.out;
    for (int64_t i = 0; i < out.batch * out.channels; ++i) {
      const T* from = op.x.as<T>() + resizing.in.Plane(i / out.channels, i % out.channels);
      T* to = op.out.as<T>() + out.Plane(i / out.channels, i % out.channels);
      ForEachVoxel({}, out.sizes, [&](const Voxel& v) { to[out.Offset(v)] = blend(from, v); });
    }
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const InterpolateBackwardArgs& op) {
  if (op.d_x == nullptr || op.x.numel() == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const Interpolation resizing, Interpolation::Of(op));
  const auto sources_of = [&](int axis, int64_t i) {
    return Sources::Of(resizing.Between(axis, i));
  };
  ReturnToSources(resizing.in, resizing.out, sources_of, op.d_out, *op.d_x, op.scratch);
  return absl::OkStatus();
}

}  // namespace lode::kernels
