#include <algorithm>

#include "ops/cuda/context.h"
#include "ops/nn/args.h"
#include "ops/nn/kernels/embedding.h"

namespace lode::kernels {
namespace {

__device__ int64_t IdAt(const void* ids, bool narrow, int64_t index) {
  return narrow ? static_cast<const int32_t*>(ids)[index] : static_cast<const int64_t*>(ids)[index];
}

// Moves rows in pieces of the type Unit.
template <class Unit>
absl::Status LaunchLookup(const LookupTableArgs& op, cuda::Context& gpu) {
  const auto width = static_cast<int64_t>(op.w.row_bytes() / sizeof(Unit));
  const int64_t table_rows = op.w.rows();
  const int64_t ids_per_row = IdsPerRow(op.ids);
  const int64_t padding_idx = op.attrs.padding_idx;
  const bool narrow = op.ids.dtype == DType::kInt32;
  const void* ids = op.ids.data;
  const Unit* table = op.w.as<Unit>();
  Unit* out = op.out.as<Unit>();
  const cuda::FaultReporter faults = gpu.Faults(IdOutsideTable);
  return gpu.ForEach(op.ids.numel() * width, [=] __device__(int64_t i) {
    const auto [index, column] = cuda::Divide(i, width);
    const int64_t id = IdAt(ids, narrow, index);
    const bool padding = IsPaddingId(id, padding_idx);
    const bool inside = id >= 0 && id < table_rows;
    if (!padding && !inside) faults.Report(id, index / ids_per_row, table_rows);
    out[i] = inside && !padding ? table[id * width + column] : Unit{};
  });
}

// With no atomics: each warp owns some rows, and adds to them in the order of the ids.
absl::Status LaunchScatter(const Operand& id_operand, const Operand& gradient, int64_t padding_idx,
                           Operand& table, cuda::Context& gpu) {
  constexpr int64_t kMostOwners = 2048;
  const int64_t count = id_operand.numel();
  const int64_t owners = std::min(cuda::DivideUp(count, 16), kMostOwners);
  const int64_t width = table.row_size();
  const int64_t table_rows = table.rows();
  const int64_t ids_per_row = IdsPerRow(id_operand);
  const bool narrow = id_operand.dtype == DType::kInt32;
  const void* ids = id_operand.data;
  const float* terms = gradient.as<float>();
  float* sums = table.as<float>();
  const cuda::FaultReporter faults = gpu.Faults(IdOutsideTable);
  return gpu.ForEachByWarp(owners, [=] __device__(int64_t owner, int lane) {
    for (int64_t first = 0; first < count; first += cuda::kWarpSize) {
      unsigned mine = 0;
      if (const int64_t index = first + lane; index < count) {
        const int64_t id = IdAt(ids, narrow, index);
        if (!IsPaddingId(id, padding_idx) && faults.InRange(id, index / ids_per_row, table_rows)) {
          mine = cuda::Divide(id, owners).remainder == owner ? 1U << lane : 0;
        }
      }
      int64_t index = first;
      for (unsigned left = cuda::WarpSum(mine); left != 0; left >>= 1, ++index) {
        if ((left & 1) == 0) continue;
        float* row = sums + IdAt(ids, narrow, index) * width;
        for (int64_t i = lane; i < width; i += cuda::kWarpSize) row[i] += terms[index * width + i];
      }
    }
  });
}

}  // namespace

absl::Status RunCuda(const LookupTableArgs& op, cuda::Context& gpu) {
  if (op.w.row_bytes() % sizeof(float4) == 0 && cuda::Aligned16(op.w.data, op.out.data)) {
    return LaunchLookup<float4>(op, gpu);
  }
  return VisitBySize(op.w.dtype, [&]<class Unit>(Unit) { return LaunchLookup<Unit>(op, gpu); });
}

absl::Status RunCuda(const LookupTableBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_w == nullptr) return absl::OkStatus();
  LODE_RETURN_IF_ERROR(gpu.Zero(op.d_w->data, op.d_w->byte_size()));
  return LaunchScatter(op.ids, op.d_out, op.attrs.padding_idx, *op.d_w, gpu);
}

absl::Status RunCuda(const ScatterRowsArgs& op, cuda::Context& gpu) {
  LODE_RETURN_IF_ERROR(gpu.Zero(op.out.data, op.out.byte_size()));
  for (size_t i = 0; i < op.ids.size(); ++i) {
    LODE_RETURN_IF_ERROR(
        LaunchScatter(*op.ids[i], *op.grad[i], op.attrs.padding_idx[i], op.out, gpu));
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
