#include "ops/vision/resize.h"

#include "ops/vision/resize_target.h"

namespace lode::kernels {
namespace {

template <class Entry>
const Entry* TabulateSources(const ResizeAxis& axis, Entry (ResizeAxis::*source)(int64_t) const,
                             int64_t count, Scratch& scratch) {
  auto* table = scratch.Take<Entry>(count);
  for (int64_t i = 0; i < count; ++i) table[i] = (axis.*source)(i);
  return table;
}

}  // namespace

absl::StatusOr<Resizing> Resizing::Of(const ResizeArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Images in, CheckImages("X", op.x, op.attrs.data_layout));
  const ResizeAttrs& a = op.attrs;
  const bool old = a.kind == ResizeKind::kNearestInterp || a.kind == ResizeKind::kBilinearInterp;
  const ResizeRequest request = {
      op.size_tensor,     op.out_size,
      op.scale_tensor,    old ? absl::Span<const float>(&a.size_scale, 1) : a.scale,
      {a.out_h, a.out_w}, old};
  LODE_ASSIGN_OR_RETURN(const ResizeTarget height, request.Target(0, in.height));
  LODE_ASSIGN_OR_RETURN(const ResizeTarget width, request.Target(1, in.width));
  const Images out = {in.batch, in.channels, height.size, width.size, in.channels_last};
  if (in.height == out.height && in.width == out.width) {  // A copy, whatever the scale.
    return Resizing{in, out, {in.height, 1, false, false}, {in.width, 1, false, false}, true};
  }
  return Resizing{in,
                  out,
                  height.From(in.height, a.align_corners, a.align_mode),
                  width.From(in.width, a.align_corners, a.align_mode),
                  op.attrs.interp_method == InterpMethod::kNearest,
                  op.attrs.kind == ResizeKind::kBicubicInterpV2};
}

void Resizing::RunTuned(const float* x, const float* addend, float* result,
                        Scratch& scratch) const {
  if (in.batch * in.channels == 0) return;
  const auto run = [&](auto resize, auto source) {
    resize(SizesOf(in, out), in.channels, TabulateSources(rows, source, out.height, scratch),
           TabulateSources(columns, source, out.width, scratch), x, {result, in.channels}, addend);
  };
  nearest ? run(simd::ResizeNearest, &ResizeAxis::Nearest)
          : run(simd::ResizeBilinear, &ResizeAxis::Between);
}

absl::Status Infer(const ResizeArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Resizing resizing, Resizing::Of(op));
  op.out.shape = resizing.out.shape();
  op.out.lod = op.x.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const ResizeArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Resizing resizing, Resizing::Of(op));
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    resizing.out.ForEach(
        [&](const Position& p, int64_t i) { op.out.as<T>()[i] = resizing.At(op.x.as<T>(), p); });
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const ResizeArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Resizing resizing, Resizing::Of(op));
  if (op.attrs.data_layout != ImageLayout::kNhwc || resizing.cubic) return RunCpu(op);
  resizing.RunTuned(op.x.as<float>(), nullptr, op.out.as<float>(), op.scratch);
  return absl::OkStatus();
}

}  // namespace lode::kernels
