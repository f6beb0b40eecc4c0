// The rules for ids, shared by every kernel that looks up rows of a table.
#pragma once

#include <cstdint>

#include "framework/op/kernel.h"

namespace lode::kernels {

LODE_HOST_DEVICE inline bool IsPaddingId(int64_t id, int64_t padding_idx) {
  return id == padding_idx && padding_idx != -1;
}

// The error for element `index` of host `ids`, which names no row of a table of `table_rows`.
inline absl::Status IdOutsideTable(const Operand& ids, int64_t index, int64_t table_rows) {
  return Invalid("id ", ids.IndexAt(index), " at row ", index / ids.shape.Product(1, ids.rank()),
                 " is outside the table's ", table_rows, " rows");
}

}  // namespace lode::kernels
