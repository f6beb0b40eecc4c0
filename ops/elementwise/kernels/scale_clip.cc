#include <algorithm>

#include "ops/elementwise/kernels/cast.h"
#include "ops/elementwise/kernels/scale_clip.h"
#include "ops/simd/arrays/elementwise.h"
#include "ops/simd/arrays/gradients.h"

namespace lode::kernels {
namespace {

template <template <class> class Functor, class Args>
void MapNumbers(const Args& op) {
  VisitNumber(op.x.dtype, [&]<class T>(T) {
    const auto* x = static_cast<const T*>(op.x.data);
    std::transform(x, x + op.x.numel(), static_cast<T*>(op.out.data), Functor<T>(op.attrs));
  });
}

}  // namespace

absl::Status Infer(const ScaleArgs& op) {
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const ScaleArgs& op) {
  if (IsNarrowInteger(op.x.dtype)) {
    const Operand x = ConvertedTo(DType::kInt32, op.x, op.scratch);
    return ComputeAs(x.dtype, op.out, op.scratch, [&](Operand& out) {
      return RunCpu(ScaleArgs{x, out, op.attrs, op.scratch});
    });
  }
  MapNumbers<Scaler>(op);
  return absl::OkStatus();
}

absl::Status RunTuned(const ScaleArgs& op) {
  const Scaler<float> scaler(op.attrs);
  const auto affine = simd::Activation::Affine(scaler.factor, scaler.after);
  if (scaler.before == 0) {
    simd::Activate(affine, op.x.as<float>(), op.out.as<float>(), op.x.numel());
  } else {
    simd::Combine(simd::Arithmetic::kAdd, {op.x.as<float>()}, {&scaler.before, /*scalar=*/true},
                  op.out.as<float>(), op.x.numel(), affine);
  }
  return absl::OkStatus();
}

absl::Status Infer(const ClipArgs& op) {
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const ClipArgs& op) {
  LODE_RETURN_IF_ERROR(CheckClipBounds(op.attrs));
  MapNumbers<Clipper>(op);
  return absl::OkStatus();
}

absl::Status RunTuned(const ClipArgs& op) {
  LODE_RETURN_IF_ERROR(CheckClipBounds(op.attrs));
  simd::Activate(simd::Activation::Clip(op.attrs.min, op.attrs.max), op.x.as<float>(),
                 op.out.as<float>(), op.x.numel());
  return absl::OkStatus();
}

absl::Status RunCpu(const ClipBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  VisitFloat(op.out.dtype, [&]<class T>(T) {
    const Clipper<T> clipper(op.attrs);
    std::transform(op.out.as<T>(), op.out.as<T>() + op.out.numel(), op.d_out.as<T>(),
                   op.d_x->as<T>(), [&](T y, T d_y) { return clipper.Chain(y, d_y); });
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const ClipBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  simd::ActivationGradient(simd::Activation::Clip(op.attrs.min, op.attrs.max), op.out.as<float>(),
                           op.d_out.as<float>(), op.d_x->as<float>(), op.out.numel());
  return absl::OkStatus();
}

}  // namespace lode::kernels
