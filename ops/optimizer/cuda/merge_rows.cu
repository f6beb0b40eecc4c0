// Sorting the ids of all the lookups brings each id's uses together, its first use foremost. A
// running count of the first uses then numbers the ids as the CPU does.
#include "ops/cuda/sort.h"
#include "ops/indexing/cuda/indices.h"
#include "ops/nn/kernels/embedding.h"
#include "ops/optimizer/kernels/update.h"
#include "ops/reduce/cuda/cumsum_cumprod.h"
#include "ops/shape/kernels/copier.h"

namespace lode::kernels {
namespace {

// As many lookups as fit in a kernel's arguments.
struct LookupGroup {
  static constexpr int kMost = 64;

  struct Lookup {
    Indices ids;
    int64_t count;
    int64_t ids_per_row;
    int64_t padding_idx;
    int64_t first;  // Among the ids of all the lookups.
  };

  Lookup lookups[kMost];
};

// The ids end to end, with the table's number of rows for one that has no gradient.
absl::Status JoinIds(const MergeRowsArgs& op, int64_t* joined, cuda::Context& gpu) {
  const int64_t table_rows = op.w.rows();
  const cuda::FaultReporter faults = gpu.Faults(IdOutsideTable);
  int64_t first = 0;
  for (size_t next = 0; next < op.ids.size();) {
    LookupGroup group = {};
    int64_t count = 0;
    int64_t longest = 0;
    for (; next < op.ids.size() && count < LookupGroup::kMost; ++next) {
      const Operand& ids = *op.ids[next];
      group.lookups[count++] = {Indices::Of(ids), ids.numel(), IdsPerRow(ids),
                                op.attrs.padding_idx[next], first};
      first += ids.numel();
      longest = std::max(longest, ids.numel());
    }
    LODE_RETURN_IF_ERROR(gpu.ForEach(count * longest, [=] __device__(int64_t item) {
      const auto [index, i] = cuda::Divide(item, longest);
      const LookupGroup::Lookup lookup = group.lookups[index];
      if (i >= lookup.count) return;
      const int64_t id = lookup.ids[i];
      const bool padding = IsPaddingId(id, lookup.padding_idx);
      const bool inside = id >= 0 && id < table_rows;
      if (!padding && !inside) faults.Report(id, i / lookup.ids_per_row, table_rows);
      joined[lookup.first + i] = inside && !padding ? id : table_rows;
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<const float*> JoinGradients(const MergeRowsArgs& op, cuda::Context& gpu) {
  if (op.grad.size() == 1) return op.grad[0]->as<float>();
  const Operand joined = {.shape = op.values.shape,
                          .data = op.scratch.Take<float>(op.values.numel())};
  LODE_RETURN_IF_ERROR(WithGpuCopier(gpu, [&](Copier& copier) {
    return copier.Interleave(Copier::Direction::kJoin, op.grad, joined, /*rows=*/1);
  }));
  return joined.as<float>();
}

// The first of the pairs that have the key of pair `i`.
__device__ int64_t FirstOfRun(const cuda::SortedKeys& sorted, int64_t i) {
  if (sorted.StartsRun(i)) return i;
  const int64_t key = sorted.keys[i];
  int64_t low = 0;
  while (low < i) {
    const int64_t middle = (low + i) / 2;
    if (sorted.keys[middle] < key) {
      low = middle + 1;
    } else {
      i = middle;
    }
  }
  return low;
}

}  // namespace

absl::Status RunCuda(const MergeRowsArgs& op, cuda::Context& gpu) {
  const int64_t count = op.rows.rows();
  const int64_t table_rows = op.w.rows();
  auto* ids = op.scratch.Take<int64_t>(count);
  LODE_RETURN_IF_ERROR(JoinIds(op, ids, gpu));
  LODE_ASSIGN_OR_RETURN(const cuda::SortedKeys sorted,
                        cuda::SortKeys(ids, count, table_rows, op.scratch, gpu));

  auto* rows = op.rows.as<int64_t>();
  auto* numbers = op.scratch.Take<int64_t>(count);  // Of the ids, at their first uses.
  LODE_RETURN_IF_ERROR(gpu.ForEach(count, [=] __device__(int64_t i) {
    numbers[sorted.positions[i]] = sorted.keys[i] < table_rows && sorted.StartsRun(i);
    rows[i] = kNoRow;
  }));
  Operand firsts = {.dtype = DType::kInt64, .shape = {count}, .data = numbers};
  LODE_RETURN_IF_ERROR(ScanOnGpu({ReduceKind::kReduceSum, /*exclusive=*/true, /*reverse=*/false},
                                 LinesOf(firsts, 0), firsts, firsts, op.scratch, gpu));
  auto* targets = op.scratch.Take<int64_t>(count);  // For each pair a row of Values, or `count`.
  LODE_RETURN_IF_ERROR(gpu.ForEach(count, [=] __device__(int64_t i) {
    const bool used = sorted.keys[i] < table_rows;
    targets[i] = used ? numbers[sorted.positions[FirstOfRun(sorted, i)]] : count;
    if (used && sorted.StartsRun(i)) rows[targets[i]] = sorted.keys[i];
  }));

  LODE_ASSIGN_OR_RETURN(const float* gradients, JoinGradients(op, gpu));
  LODE_RETURN_IF_ERROR(gpu.Zero(op.values.data, op.values.byte_size()));
  // The targets are not ascending, but the sums need only that equal ones are adjacent.
  return cuda::AddRowsByKey({targets, sorted.positions, count}, gradients, op.values.row_size(),
                            count, op.values.as<float>(), op.scratch, gpu);
}

}  // namespace lode::kernels
