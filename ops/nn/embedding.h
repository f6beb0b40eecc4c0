// The rules for ids, shared by every kernel that looks up rows of a table.
#pragma once

#include <cstdint>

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

}  // namespace lode::kernels
