// What the lookups and the update of a keyed table must agree on.
#pragma once

#include <cstdint>

#include "framework/op/kernel.h"
#include "framework/table/growing_table.h"

namespace lode::kernels {

// In the Rows of keyed_admit, for a key that has no row.
inline constexpr int64_t kSkippedKey = -1;
inline constexpr int64_t kAdmittedKey = -2;
inline constexpr int64_t kWaitingKey = -3;

inline constexpr int64_t kRoomSize = sizeof(internal::TableRoom) / sizeof(int64_t);

// A draw for each key in each step, which follows from the seed and so is the same on any rank.
inline bool WinsDraw(const internal::GrowingTable& table, int64_t key, float probability) {
  if (probability >= 1) return true;
  const uint64_t step =
      internal::HashKey(table.ledger().first_values.seed << 32 ^ table.next_step());
  return static_cast<double>(internal::HashKey(key + step) >> 11) * 0x1p-53 < probability;
}

// For Infer.
inline absl::Status CheckTableShape(const char* slot, const Operand& table) {
  LODE_REQUIRE(table.rank() == 2 && table.rows() == 0 && table.shape[1] > 0, "input ", slot,
               " has shape ", table.shape, ", but a keyed table is declared as [0, width]");
  return absl::OkStatus();
}

inline absl::StatusOr<const internal::KeyedTable*> KeyedTableIn(const Operand& operand) {
  const internal::KeyedTable* table = internal::KeyedTable::At(operand.data);
  LODE_REQUIRE(table != nullptr && table->width() == operand.shape[1],
               "the variable holds an ordinary tensor in place of a keyed table; run the startup "
               "program or load the table, and set its rows with set_rows or WithTableRows");
  return table;
}

inline absl::StatusOr<const internal::GrowingTable*> GrowingTableIn(const Operand& operand) {
  LODE_ASSIGN_OR_RETURN(const internal::KeyedTable* table, KeyedTableIn(operand));
  const internal::GrowingTable* growing = internal::GrowingTable::From(table);
  LODE_REQUIRE(growing != nullptr,
               "the keyed table comes from an export, which cannot be trained; load a checkpoint");
  return growing;
}

}  // namespace lode::kernels
