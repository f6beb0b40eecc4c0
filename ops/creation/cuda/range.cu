#include "framework/op/convert.h"
#include "ops/creation/kernels/range_linspace.h"
#include "ops/cuda/context.h"

namespace lode::kernels {
namespace {

template <class T>
absl::Status RangeOnGpu(const RangeArgs& op, cuda::Context& gpu) {
  const T start = ElementAs<T>(op.start, 0);
  const T step = ElementAs<T>(op.step, 0);
  T* out = op.out.as<T>();
  return gpu.ForEach(op.out.numel(),
                     [=] __device__(int64_t i) { out[i] = RangeElement(start, step, i); });
}

}  // namespace

absl::Status RunCuda(const RangeArgs& op, cuda::Context& gpu) {
  return VisitNumber(op.out.dtype, [&](auto zero) { return RangeOnGpu<decltype(zero)>(op, gpu); });
}

}  // namespace lode::kernels
