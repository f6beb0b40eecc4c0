#include "ops/cuda/context.h"
#include "ops/nn/args.h"
#include "ops/nn/embedding.h"

namespace lode::kernels {
namespace {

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
    const int64_t id =
        narrow ? static_cast<const int32_t*>(ids)[index] : static_cast<const int64_t*>(ids)[index];
    const bool padding = IsPaddingId(id, padding_idx);
    const bool inside = id >= 0 && id < table_rows;
    if (!padding && !inside) faults.Report(id, index / ids_per_row, table_rows);
    out[i] = inside && !padding ? table[id * width + column] : Unit{};
  });
}

}  // namespace

absl::Status RunCuda(const LookupTableArgs& op, cuda::Context& gpu) {
  if (op.w.row_bytes() % sizeof(float4) == 0 && cuda::Aligned16(op.w.data, op.out.data)) {
    return LaunchLookup<float4>(op, gpu);
  }
  return VisitBySize(op.w.dtype, [&]<class Unit>(Unit) { return LaunchLookup<Unit>(op, gpu); });
}

}  // namespace lode::kernels
