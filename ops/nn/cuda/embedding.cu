#include "ops/cuda/context.h"
#include "ops/cuda/sort.h"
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

// Sorts the ids, so that one thread can add up all the terms of an element with no atomics.
absl::Status LaunchScatter(const Operand& id_operand, const Operand& gradient, int64_t padding_idx,
                           Operand& table, Scratch& scratch, cuda::Context& gpu) {
  const int64_t count = id_operand.numel();
  const int64_t table_rows = table.rows();
  const int64_t ids_per_row = IdsPerRow(id_operand);
  const bool narrow = id_operand.dtype == DType::kInt32;
  const void* ids = id_operand.data;
  auto* rows = scratch.Take<int64_t>(count);  // `table_rows` for an id that adds nothing.
  const cuda::FaultReporter faults = gpu.Faults(IdOutsideTable);
  LODE_RETURN_IF_ERROR(gpu.ForEach(count, [=] __device__(int64_t index) {
    const int64_t id = IdAt(ids, narrow, index);
    const bool padding = IsPaddingId(id, padding_idx);
    const bool inside = id >= 0 && id < table_rows;
    if (!padding && !inside) faults.Report(id, index / ids_per_row, table_rows);
    rows[index] = inside && !padding ? id : table_rows;
  }));
  LODE_ASSIGN_OR_RETURN(const cuda::SortedKeys sorted,
                        cuda::SortKeys(rows, count, table_rows, scratch, gpu));
  return cuda::AddRowsByKey(sorted, gradient.as<float>(), table.row_size(), table_rows,
                            table.as<float>(), scratch, gpu);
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
  return LaunchScatter(op.ids, op.d_out, op.attrs.padding_idx, *op.d_w, op.scratch, gpu);
}

absl::Status RunCuda(const ScatterRowsArgs& op, cuda::Context& gpu) {
  LODE_RETURN_IF_ERROR(gpu.Zero(op.out.data, op.out.byte_size()));
  for (size_t i = 0; i < op.ids.size(); ++i) {
    LODE_RETURN_IF_ERROR(
        LaunchScatter(*op.ids[i], *op.grad[i], op.attrs.padding_idx[i], op.out, op.scratch, gpu));
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
