// Public API: looking into a keyed table, and filling one. See docs/keyed-tables.md.
//
// A scope holds a keyed table as a tensor of shape [0, width], which these functions take.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "framework/table/row_format.h"
#include "framework/tensor/tensor.h"

namespace lode {

bool IsKeyedTable(const Tensor& tensor);

// In a job, of this rank's share.
struct TableStats {
  int64_t rows = 0;
  int64_t waiting = 0;  // Keys that have been seen but not yet admitted.
  size_t bytes = 0;     // Of memory, with the optimizer's state.
  RowFormat format = RowFormat::kFloat32;
};
absl::StatusOr<TableStats> StatsOfTable(const Tensor& table);

struct TableRows {
  Tensor keys;    // int64 [n]
  Tensor values;  // float32 [n, width]
};
// In the order of the keys.
absl::StatusOr<TableRows> ReadTableRows(const Tensor& table);

// A copy of a table in training that has these rows too, with new optimizer state. In a job it
// takes only the rank's own keys, so every rank passes the same rows.
absl::StatusOr<Tensor> WithTableRows(const Tensor& table, const TableRows& rows);

namespace internal {
// Of a tensor that is a keyed table.
int64_t CountNonFiniteInTable(const Tensor& table);
}  // namespace internal

}  // namespace lode
