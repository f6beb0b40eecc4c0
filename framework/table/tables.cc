#include "framework/table/tables.h"

#include <algorithm>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include <cmath>
#include "framework/base/status.h"
#include "framework/table/growing_table.h"

namespace lode {
namespace {

absl::StatusOr<const internal::KeyedTable*> RequireTable(const Tensor& tensor) {
  const internal::KeyedTable* table = internal::KeyedTable::Of(tensor);
  LODE_REQUIRE(table != nullptr, "expected a keyed table, as sparse_embedding makes, but got ",
               tensor);
  return table;
}

}  // namespace

bool IsKeyedTable(const Tensor& tensor) { return internal::KeyedTable::Of(tensor) != nullptr; }

absl::StatusOr<TableStats> StatsOfTable(const Tensor& table) {
  LODE_ASSIGN_OR_RETURN(const internal::KeyedTable* keyed, RequireTable(table));
  const auto* growing = internal::GrowingTable::From(keyed);
  return TableStats{keyed->CountRows(), growing != nullptr ? growing->candidates().size() : 0,
                    keyed->bytes(), keyed->format()};
}

absl::StatusOr<TableRows> ReadTableRows(const Tensor& table) try {
  LODE_ASSIGN_OR_RETURN(const internal::KeyedTable* keyed, RequireTable(table));
  std::vector<std::pair<int64_t, const std::byte*>> found;
  keyed->ForEachRow(
      [&](internal::KeyUse use, const std::byte* row) { found.emplace_back(use.key, row); });
  std::sort(found.begin(), found.end());
  TableRows rows;
  LODE_ASSIGN_OR_RETURN(rows.keys, Empty({std::ssize(found)}, DType::kInt64));
  LODE_ASSIGN_OR_RETURN(rows.values, Empty({std::ssize(found), keyed->width()}, DType::kFloat32));
  int64_t* keys = rows.keys.mutable_values<int64_t>().data();
  float* values = rows.values.mutable_values<float>().data();
  for (const auto& [key, row] : found) {
    *keys++ = key;
    internal::DecodeRow(keyed->format(), row, keyed->width(), values);
    values += keyed->width();
  }
  return rows;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of host memory for a copy of the table's rows");
}

absl::StatusOr<Tensor> WithTableRows(const Tensor& table, const TableRows& rows) try {
  LODE_ASSIGN_OR_RETURN(const internal::KeyedTable* keyed, RequireTable(table));
  const auto* old = internal::GrowingTable::From(keyed);
  LODE_REQUIRE(old != nullptr, "the table comes from an export, which only a delta can change");
  const int64_t count = rows.keys.numel();
  const int64_t width = old->width();
  LODE_REQUIRE(rows.keys.dtype() == DType::kInt64 && rows.values.dtype() == DType::kFloat32 &&
                   rows.values.shape() == Shape({count, width}),
               "the keys are ", rows.keys, " and the values ", rows.values,
               ", but each int64 key needs a row of ", width, " float32 values");
  LODE_ASSIGN_OR_RETURN(const Tensor keys, rows.keys.To(CPUPlace()));
  LODE_ASSIGN_OR_RETURN(const Tensor values, rows.values.To(CPUPlace()));

  std::unique_ptr<internal::GrowingTable> next = old->Clone();
  const internal::GrowingTable::Ledger& ledger = next->ledger();
  LODE_RETURN_IF_ERROR(next->Reserve({.new_rows = count, .state = ledger.state}));
  internal::KeyedRows& held = next->rows();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t key = keys.values<int64_t>()[i];
    if (!internal::HasKey(ledger.share, key)) continue;
    int64_t row = held.Find(key);
    if (row < 0) row = held.Insert({0, key});
    std::copy_n(&values.values<float>()[i * width], width, held.at(row));
    std::fill_n(held.at(row) + width, ledger.state.floats(),
                static_cast<float>(ledger.state.first));
    next->NoteWritten(row);
    if (const int64_t waiting = next->candidates().Find(key); waiting >= 0) {
      next->candidates().Erase(waiting);
    }
  }
  next->EndStep(/*max_rows=*/0);
  return internal::KeyedTable::AsTensor(std::move(next));
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of host memory for a copy of the table");
}

int64_t internal::CountNonFiniteInTable(const Tensor& table) {
  const KeyedTable& keyed = *KeyedTable::Of(table);
  std::vector<float> values(keyed.width());
  int64_t count = 0;
  keyed.ForEachRow([&](KeyUse, const std::byte* row) {
    DecodeRow(keyed.format(), row, keyed.width(), values.data());
    count += std::ranges::count_if(values, [](float value) { return !std::isfinite(value); });
  });
  return count;
}

}  // namespace lode
