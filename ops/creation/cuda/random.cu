#include "ops/creation/kernels/random.h"
#include "ops/cuda/context.h"

namespace lode::kernels {
namespace {

template <class T>
absl::Status DrawOnGpu(const RandomArgs& op, cuda::Context& gpu) {
  const RandomSource source(op.attrs);
  T* out = op.out.as<T>();
  return gpu.ForEach(op.out.numel(), [=] __device__(int64_t i) { out[i] = source.At<T>(i); });
}

}  // namespace

absl::Status RunCuda(const RandomArgs& op, cuda::Context& gpu) {
  return op.out.dtype == DType::kFloat32 ? DrawOnGpu<float>(op, gpu) : DrawOnGpu<double>(op, gpu);
}

}  // namespace lode::kernels
