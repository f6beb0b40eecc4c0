#include "ops/vision/resize.h"

namespace lode::kernels {
namespace {

constexpr int64_t kMaxResizedSize = INT32_MAX;

struct ResizeTarget {
  int64_t size = kUnknown;
  float scale = 0;  // If not positive, the two sizes give the ratio.
};

bool IsOldResize(ResizeKind kind) {
  return kind == ResizeKind::kNearestInterp || kind == ResizeKind::kBilinearInterp;
}

absl::Status CheckSizeTensors(const ResizeArgs& op) {
  LODE_REQUIRE(op.size_tensor.empty() || op.size_tensor.size() == 2, "SizeTensor has ",
               op.size_tensor.size(), " variables, but needs a height and a width");
  for (const Operand* size : op.size_tensor) {
    LODE_REQUIRE(Compatible(size->numel(), 1), "a SizeTensor has shape ", size->shape,
                 ", but must hold one number");
  }
  if (op.out_size != nullptr) LODE_RETURN_IF_ERROR(CheckShape("OutSize", *op.out_size, {2}));
  LODE_REQUIRE(op.scale_tensor == nullptr ||
                   (op.scale_tensor->numel() != 0 && op.scale_tensor->numel() <= 2),
               "input Scale has shape ", op.scale_tensor->shape,
               ", but must hold one or two numbers");
  LODE_REQUIRE(op.attrs.scale.empty() || op.attrs.scale.size() == 2, "'scale' has ",
               op.attrs.scale.size(), " entries, but needs 2 or none");
  return absl::OkStatus();
}

// Zero if there is none, or it is not known yet.
float GivenScale(const ResizeArgs& op, int axis) {
  const bool old = IsOldResize(op.attrs.kind);
  if (op.scale_tensor != nullptr) {
    if (op.scale_tensor->data == nullptr) return 0;
    return op.scale_tensor->as<float>()[old || op.scale_tensor->numel() == 1 ? 0 : axis];
  }
  if (old) return op.attrs.size_scale;
  return op.attrs.scale.empty() ? 0 : op.attrs.scale[axis];
}

absl::StatusOr<ResizeTarget> ReadTarget(const ResizeArgs& op, int axis, int64_t input) {
  const bool listed = !op.size_tensor.empty();
  const float scale = listed ? 0 : GivenScale(op, axis);
  ResizeTarget target = {.scale = IsOldResize(op.attrs.kind) ? 0 : scale};
  if (const Operand* sizes = listed ? op.size_tensor[axis] : op.out_size) {
    if (sizes->data == nullptr) return target;
    target.size = sizes->IndexAt(listed ? 0 : axis);
  } else if (op.scale_tensor != nullptr && op.scale_tensor->data == nullptr) {
    return target;
  } else if (scale > 0) {
    if (!Known(input)) return target;
    target.size = static_cast<int64_t>(std::min(static_cast<float>(input) * scale, 0x1p40F));
  } else {
    target.size = axis == 0 ? op.attrs.out_h : op.attrs.out_w;
  }
  LODE_REQUIRE(target.size > 0 && target.size <= kMaxResizedSize, "the output's ",
               axis == 0 ? "height" : "width", " would be ", target.size,
               ", but must be from 1 to ", kMaxResizedSize, "; give a positive scale or size");
  return target;
}

ResizeAxis MakeResizeAxis(const ResizeAttrs& attrs, int64_t inputs, const ResizeTarget& target) {
  ResizeAxis axis = {inputs, 0, attrs.align_corners, !attrs.align_corners && attrs.align_mode == 0};
  if (target.size <= 1) return axis;
  if (attrs.align_corners) {
    axis.ratio = static_cast<float>(inputs - 1) / static_cast<float>(target.size - 1);
  } else if (target.scale > 0) {
    axis.ratio = static_cast<float>(1.0 / target.scale);
  } else {
    axis.ratio = static_cast<float>(inputs) / static_cast<float>(target.size);
  }
  return axis;
}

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
  LODE_RETURN_IF_ERROR(CheckSizeTensors(op));
  LODE_ASSIGN_OR_RETURN(const ResizeTarget height, ReadTarget(op, 0, in.height));
  LODE_ASSIGN_OR_RETURN(const ResizeTarget width, ReadTarget(op, 1, in.width));
  const Images out = {in.batch, in.channels, height.size, width.size, in.channels_last};
  if (in.height == out.height && in.width == out.width) {  // A copy, whatever the scale.
    return Resizing{in, out, {in.height, 1, false, false}, {in.width, 1, false, false}, true};
  }
  return Resizing{in,
                  out,
                  MakeResizeAxis(op.attrs, in.height, height),
                  MakeResizeAxis(op.attrs, in.width, width),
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
