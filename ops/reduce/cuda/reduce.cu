#include <algorithm>
#include <cstddef>

#include "ops/elementwise/cuda/elementwise.h"
#include "ops/reduce/cuda/partial_sums.h"
#include "ops/reduce/cuda/team.h"
#include "ops/reduce/kernels/reduce.h"

namespace lode::kernels {
namespace {

// Reduces each result's elements in `parts` shares, which lie side by side in `out`.
template <class T>
absl::Status LaunchReduction(ReduceKind kind, const ReduceLayout& layout, int64_t parts,
                             int64_t divisor, const T* x, T* out, cuda::Context& gpu) {
  using Total = decltype(+T{});  // A shuffle takes at least 32 bits.
  const Total identity = JoinIdentity<T>(kind);
  const int64_t share = cuda::DivideUp(layout.reduced.count, parts);
  const auto reduce = [=] __device__(int64_t row, const Team& team) {
    const auto [result, part] = cuda::Divide(row, parts);
    const int64_t first = layout.kept.Offset(result);
    const int64_t end = Minimum((part + 1) * share, layout.reduced.count);
    Total total = identity;
    for (int64_t i = part * share + team.member; i < end; i += team.size) {
      total = Join<Total>(kind, total, x[first + layout.reduced.Offset(i)]);
    }
    total = team.Reduce(total, [=](Total a, Total b) { return Join(kind, a, b); });
    if (team.member == 0) out[row] = divisor == 1 ? total : total / divisor;
  };
  return ForEachRow(gpu, layout.kept.count * parts, share, layout.reduced.strides[0], reduce);
}

template <class T>
absl::Status ReduceAs(ReduceKind kind, const ReduceLayout& layout, const T* x, T* out,
                      Scratch& scratch, cuda::Context& gpu) {
  // A few long reductions are cut up, so that they still fill the GPU.
  constexpr int64_t kLeastShare = 4096;
  constexpr int64_t kEnoughBlocks = 1024;
  const int64_t results = layout.kept.count;
  if (results == 0) return absl::OkStatus();
  const int64_t divisor = kind == ReduceKind::kReduceMean ? layout.reduced.count : 1;
  const int64_t parts = std::min(layout.reduced.count / kLeastShare, kEnoughBlocks / results);
  if (parts <= 1) return LaunchReduction(kind, layout, 1, divisor, x, out, gpu);
  T* partial = scratch.Take<T>(results * parts);
  LODE_RETURN_IF_ERROR(LaunchReduction(kind, layout, parts, 1, x, partial, gpu));
  return LaunchReduction<T>(kind, {{results, parts}, {1}, false}, 1, divisor, partial, out, gpu);
}

template <class Functor>
absl::Status ForEachResult(const Functor& functor, cuda::Context& gpu) {
  const ReduceLayout& layout = functor.layout;
  return ForEachRow(gpu, layout.kept.count, layout.reduced.sizes[0], layout.reduced.strides[0],
                    functor);
}

}  // namespace

absl::Status SumOnGpu(const ReduceLayout& layout, const float* x, Operand& out, Scratch& scratch,
                      cuda::Context& gpu) {
  // As for a bias. Teams that each took a column would read it a sector for each element.
  const auto& [kept, reduced] = layout;
  if (kept.rank == 1 && reduced.rank == 1 && kept.strides[0] == 1 && kept.count >= 8) {
    return SumColumnsOnGpu(x, reduced.count, kept.count, out.as<float>(), scratch, gpu);
  }
  return ReduceAs(ReduceKind::kReduceSum, layout, x, out.as<float>(), scratch, gpu);
}

absl::Status RunCuda(const ReduceArgs& op, cuda::Context& gpu) {
  Operand x = {.dtype = op.out.dtype, .shape = op.x.shape, .data = op.x.data};
  if (x.dtype != op.x.dtype) {
    x.data = op.scratch.Take<std::byte>(static_cast<int64_t>(x.byte_size()));
    LODE_RETURN_IF_ERROR(CastOnGpu(op.x, x, gpu));
  }
  const ReduceLayout layout(x.shape, op.attrs.dim, op.attrs.reduce_all);
  return VisitNumberOrBool(x.dtype, [&]<class T>(T) {
    return ReduceAs<T>(op.attrs.kind, layout, x.as<T>(), op.out.as<T>(), op.scratch, gpu);
  });
}

absl::Status RunCuda(const MeanArgs& op, cuda::Context& gpu) {
  return ReduceAs(ReduceKind::kReduceMean, {op.x.shape, {}, /*all=*/true}, op.x.as<float>(),
                  op.out.as<float>(), op.scratch, gpu);
}

absl::Status RunCuda(const PNormArgs& op, cuda::Context& gpu) {
  return ForEachResult(NormOf<float>(op), gpu);
}

absl::Status RunCuda(const LogsumexpArgs& op, cuda::Context& gpu) {
  return ForEachResult(LogsumexpOf<float>(op), gpu);
}

absl::Status RunCuda(const UnbroadcastArgs& op, cuda::Context& gpu) {
  if (op.x.numel() == op.out.numel()) return gpu.Copy(op.out.data, op.x.data, op.x.byte_size());
  return SumOnGpu(LayoutOf(op), op.x.as<float>(), op.out, op.scratch, gpu);
}

}  // namespace lode::kernels
