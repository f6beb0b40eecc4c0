#include <array>
#include "ops/cuda/context.h"

#include "ops/elementwise/kernels/scale_clip.h"

namespace lode::kernels {
namespace {

template <class T, class Functor>
absl::Status LaunchMap(const Operand& input, Operand& output, Functor functor, cuda::Context& gpu) {
  const T* x = input.as<T>();
  T* out = output.as<T>();
  return gpu.ForEach(input.numel(), [=] __device__(int64_t i) { out[i] = functor(x[i]); });
}

template <template <class> class Functor, class Args>
absl::Status MapNumbersOnGpu(const Args& op, cuda::Context& gpu) {
  const auto launch = [&]<class T>(T) {
    return LaunchMap<T>(op.x, op.out, Functor<T>(op.attrs), gpu);
  };
  return op.x.dtype == DType::kFloat32 ? launch(float{}) : VisitIndex(op.x.dtype, launch);
}

}  // namespace

absl::Status RunCuda(const ScaleArgs& op, cuda::Context& gpu) {
  return MapNumbersOnGpu<Scaler>(op, gpu);
}

absl::Status RunCuda(const ClipArgs& op, cuda::Context& gpu) {
  LODE_RETURN_IF_ERROR(CheckClipBounds(op.attrs));
  return MapNumbersOnGpu<Clipper>(op, gpu);
}

absl::Status RunCuda(const ClipBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr) return absl::OkStatus();
  const Clipper<float> clipper(op.attrs);
  const float* y = op.out.as<float>();
  const float* d_y = op.d_out.as<float>();
  float* d_x = op.d_x->as<float>();
  return gpu.ForEach(op.out.numel(),
                     [=] __device__(int64_t i) { d_x[i] = clipper.Chain(y[i], d_y[i]); });
}

}  // namespace lode::kernels
