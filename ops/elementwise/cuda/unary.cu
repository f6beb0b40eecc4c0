#include "ops/elementwise/cuda/elementwise.h"
#include "ops/elementwise/kernels/unary.h"

namespace lode::kernels {
namespace {

template <class Kind, class T, class Result, class Attrs>
absl::Status LaunchUnary(const Operand& input, Result* out, Attrs attrs, cuda::Context& gpu) {
  const T* x = input.as<T>();
  return gpu.ForEach(input.numel(),
                     [=] __device__(int64_t i) { out[i] = Apply(Kind{}, x[i], attrs); });
}

template <class Attrs>
absl::Status MapOnGpu(const Operand& x, Operand& out, const Attrs& attrs, cuda::Context& gpu) {
  return VisitGpuType(x.dtype, [&]<class T>(T) {
    return Visit(attrs.kind, [&]<class Kind>(Kind) {
      if constexpr (HasUnaryFunctor<Kind, T, Attrs>) {
        return LaunchUnary<Kind, T>(x, out.as<decltype(Apply(Kind{}, T{}, attrs))>(), attrs, gpu);
      } else {
        return MissingFunctor();
      }
    });
  });
}

}  // namespace

absl::Status RunCuda(const UnaryArgs& op, cuda::Context& gpu) {
  return MapOnGpu(op.x, op.out, op.attrs, gpu);
}

absl::Status RunCuda(const UnaryBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr) return absl::OkStatus();
  return Visit(op.attrs.kind, [&]<class Kind>(Kind) {
    if constexpr (HasDerivativeAtX<Kind> || HasDerivativeAtY<Kind>) {
      return gpu.ForEach(op.x.numel(), UnaryChain<Kind, float>(op));
    } else {
      return MissingFunctor();
    }
  });
}

absl::Status RunCuda(const PredicateArgs& op, cuda::Context& gpu) {
  return MapOnGpu(op.x, op.out, op.attrs, gpu);
}

}  // namespace lode::kernels
