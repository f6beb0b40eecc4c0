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

template <class T>
absl::Status DrawIntegersOnGpu(const RandintArgs& op, cuda::Context& gpu) {
  const RandomIntegers source(op.attrs.seed);
  const int64_t low = op.attrs.low;
  const int64_t count = op.attrs.high - low;
  T* out = op.out.as<T>();
  return gpu.ForEach(op.out.numel(), [=] __device__(int64_t i) {
    out[i] = static_cast<T>(source.At(i, low, count));
  });
}

}  // namespace

absl::Status RunCuda(const RandintArgs& op, cuda::Context& gpu) {
  return op.out.dtype == DType::kInt32 ? DrawIntegersOnGpu<int32_t>(op, gpu)
                                       : DrawIntegersOnGpu<int64_t>(op, gpu);
}

absl::Status RunCuda(const RandomArgs& op, cuda::Context& gpu) {
  return op.out.dtype == DType::kFloat32 ? DrawOnGpu<float>(op, gpu) : DrawOnGpu<double>(op, gpu);
}

}  // namespace lode::kernels
