// The rules for ids, shared by every kernel that looks up rows of a table.
#pragma once

#include <cstdint>
#include <vector>

#include "framework/op/kernel.h"

namespace lode::kernels {

LODE_HOST_DEVICE inline bool IsPaddingId(int64_t id, int64_t padding_idx) {
  return id == padding_idx && padding_idx != -1;
}

inline int64_t IdsPerRow(const Operand& ids) { return ids.shape.Product(1, ids.rank()); }

// `row` is that of the tensor of ids. The form is that of cuda::DescribeFault.
inline absl::Status IdOutsideTable(int64_t id, int64_t row, int64_t table_rows) {
  return Invalid("id ", id, " at row ", row, " is outside the table's ", table_rows, " rows");
}

// For Infer: the shape of what looking up `ids` in the matrix `table` gives.
absl::StatusOr<Shape> LookupShape(const Operand& table, const Operand& ids);

// For Infer: fails unless each of `gradients` could be that of looking up its ids in `table`.
absl::Status CheckLookupGradients(const Operand& table, InputList ids, InputList gradients,
                                  const std::vector<int64_t>& padding_ids);

// Checks the ids, and gives them in scratch memory with -1 for padding.
absl::StatusOr<int64_t*> RowsOfIds(const Operand& ids, int64_t padding_idx, int64_t table_rows,
                                   Scratch& scratch);

// Adds vector i of `gradient` to the row `rows[i]` of the matrix `sums`, unless that is -1.
void AddToRows(const Operand& gradient, absl::Span<const int64_t> rows, Operand& sums, bool tuned);

}  // namespace lode::kernels
