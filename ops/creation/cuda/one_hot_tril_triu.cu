#include "ops/creation/kernels/one_hot_tril_triu.h"
#include "ops/cuda/context.h"
#include "ops/shape/kernels/constants.h"

namespace lode::kernels {
namespace {

// T has the size of an output element.
template <class T>
absl::Status OneHotOnGpu(const OneHotCodingArgs& op, cuda::Context& gpu) {
  uint64_t bits = 0;
  StoreAs(op.out.dtype, 1.0, &bits);
  const auto one = static_cast<T>(bits);
  const void* ids = op.x.data;
  const bool wide = op.x.dtype == DType::kInt64;
  const bool checks = !op.attrs.allow_out_of_range;
  const int64_t depth = op.attrs.depth;
  T* out = op.out.as<T>();
  const cuda::FaultReporter faults = gpu.Faults(DescribeBadOneHotId);
  return gpu.ForEach(op.out.numel(), [=] __device__(int64_t i) {
    const auto [row, column] = cuda::Divide(i, depth);
    const int64_t id =
        wide ? static_cast<const int64_t*>(ids)[row] : static_cast<const int32_t*>(ids)[row];
    if (checks && column == 0) faults.InRange(id, row, depth);
    out[i] = column == id ? one : T{0};
  });
}

template <class T>
absl::Status TriangleOnGpu(const TrilTriuArgs& op, cuda::Context& gpu) {
  const int64_t rows = op.x.shape[op.x.rank() - 2];
  const int64_t columns = op.x.shape.back();
  const TrilTriuAttrs attrs = op.attrs;
  const T* x = op.x.as<T>();
  T* out = op.out.as<T>();
  return gpu.ForEach(op.x.numel(), [=] __device__(int64_t i) {
    const auto [line, column] = cuda::Divide(i, columns);
    out[i] = InTriangle(attrs, cuda::Divide(line, rows).remainder, column) ? x[i] : T{0};
  });
}

}  // namespace

absl::Status RunCuda(const OneHotCodingArgs& op, cuda::Context& gpu) {
  return VisitBySize(op.out.dtype, [&](auto zero) { return OneHotOnGpu<decltype(zero)>(op, gpu); });
}

absl::Status RunCuda(const TrilTriuArgs& op, cuda::Context& gpu) {
  return VisitBySize(op.x.dtype, [&](auto zero) { return TriangleOnGpu<decltype(zero)>(op, gpu); });
}

}  // namespace lode::kernels
