#include "ops/vision/kernels/resize.h"

#include "ops/vision/kernels/resize_backward.h"
#include "ops/vision/kernels/resize_bytes.h"
#include "ops/vision/kernels/resize_target.h"

namespace lode::kernels {
namespace {

template <class Entry>
const Entry* TabulateSources(const ResizeAxis& axis, Entry (ResizeAxis::*source)(int64_t) const,
                             int64_t count, Scratch& scratch) {
  auto* table = scratch.Take<Entry>(count);
  for (int64_t i = 0; i < count; ++i) table[i] = (axis.*source)(i);
  return table;
}

Volumes AsVolumes(const Images& images) {
  return {images.batch, images.channels, {1, images.height, images.width}, 2, images.channels_last};
}

}  // namespace

absl::StatusOr<Resizing> Resizing::Of(const ResizeArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Images in, CheckImages("X", op.x, op.attrs.data_layout));
  const ResizeAttrs& a = op.attrs;
  const bool old = a.kind == ResizeKind::kNearestInterp || a.kind == ResizeKind::kBilinearInterp ||
                   a.kind == ResizeKind::kBicubicInterp;
  const ResizeRequest request = {op.size_tensor,
                                 op.out_size,
                                 op.scale_tensor,
                                 old ? absl::Span<const float>(&a.size_scale, 1) : a.scale,
                                 a.exact_scale,
                                 {a.out_h, a.out_w},
                                 old};
  LODE_ASSIGN_OR_RETURN(const ResizeTarget height, request.Target(0, in.height));
  LODE_ASSIGN_OR_RETURN(const ResizeTarget width, request.Target(1, in.width));
  const Images out = {in.batch, in.channels, height.size, width.size, in.channels_last};
  if (in.height == out.height && in.width == out.width) {  // A copy, whatever the scale.
    return Resizing{in, out, ResizeAxis::Copy(in.height), ResizeAxis::Copy(in.width), true};
  }
  return Resizing{in,
                  out,
                  height.From(in.height, a.align_corners, a.align_mode),
                  width.From(in.width, a.align_corners, a.align_mode),
                  op.attrs.interp_method == InterpMethod::kNearest,
                  a.kind == ResizeKind::kBicubicInterpV2 || a.kind == ResizeKind::kBicubicInterp};
}

absl::StatusOr<Resizing> Resizing::Of(const ResizeBackwardArgs& op) {
  Operand unused;
  return Of(
      ResizeArgs{op.x, op.out_size, op.size_tensor, op.scale_tensor, unused, op.attrs, op.scratch});
}

absl::Status Infer(const ResizeArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Resizing resizing, Resizing::Of(op));
  op.out.shape = resizing.out.shape();
  op.out.lod = op.x.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const ResizeArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Resizing resizing, Resizing::Of(op));
  if (op.x.dtype == DType::kUInt8) {
    ResizeBytes(AsVolumes(resizing.in), AsVolumes(resizing.out),
                {ResizeAxis::Copy(1), resizing.rows, resizing.columns}, resizing.nearest, op.x,
                op.out);
    return absl::OkStatus();
  }
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    resizing.out.ForEach(
        [&](const Position& p, int64_t i) { op.out.as<T>()[i] = resizing.At(op.x.as<T>(), p); });
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const ResizeArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Resizing resizing, Resizing::Of(op));
  if (op.attrs.data_layout != ImageLayout::kNhwc || resizing.cubic) return RunCpu(op);
  if (op.out.numel() == 0) return absl::OkStatus();
  const Images& out = resizing.out;
  const auto run = [&](auto resize, auto source) {
    resize(SizesOf(resizing.in, out), out.channels,
           TabulateSources(resizing.rows, source, out.height, op.scratch),
           TabulateSources(resizing.columns, source, out.width, op.scratch), op.x.as<float>(),
           simd::OutputImages{op.out.as<float>(), out.channels});
  };
  const auto nearest = [](const auto&... arguments) { simd::ResizeNearest(arguments...); };
  resizing.nearest ? run(nearest, &ResizeAxis::Nearest)
                   : run(simd::ResizeBilinear, &ResizeAxis::Between);
  return absl::OkStatus();
}

absl::Status RunCpu(const ResizeBackwardArgs& op) {
  if (op.d_x == nullptr || op.x.numel() == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const Resizing resizing, Resizing::Of(op));
  const auto sources_of = [&](int axis, int64_t i) {
    const ResizeAxis& along = axis == 1 ? resizing.rows : resizing.columns;
    if (axis == 0) return Sources().Add(0, 1);
    return VisitFloat(op.x.dtype, [&]<class T>(T) { return Sources::Of<T>(resizing, along, i); });
  };
  ReturnToSources(AsVolumes(resizing.in), AsVolumes(resizing.out), sources_of, op.d_out, *op.d_x,
                  op.scratch);
  return absl::OkStatus();
}

}  // namespace lode::kernels
