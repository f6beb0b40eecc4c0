// A keyed table as serving has it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/table/keyed_table.h"
#include "framework/table/packed_rows.h"

namespace lode::internal {

// Never changes. A delta makes a new table that shares this one's *layers* and adds one of its own,
// whose rows hide the older ones. So a call that is under way goes on with the old table.
class PackedTable final : public KeyedTable {
 public:
  explicit PackedTable(std::vector<PackedRows> layers) : layers_(std::move(layers)) {}
  static Tensor TensorOf(PackedRows rows);
  // Null for a table of another kind.
  static const PackedTable* From(const KeyedTable* table) {
    return dynamic_cast<const PackedTable*>(table);
  }

  // Layers of like size are merged, as in a log-structured merge tree, so there are only a few.
  // `changes` must have this table's width, and its format or float32.
  absl::StatusOr<Tensor> With(PackedRows changes) const;

  int64_t width() const override { return newest().width; }
  RowFormat format() const override { return newest().format; }
  TableVersion version() const override { return newest().version(); }
  int64_t CountRows() const override;
  size_t bytes() const override;
  void Lookup(absl::Span<const int64_t> keys, float* values, int64_t* rows) const override;
  void ForEachRow(RowVisitor visit) const override;
  bool evicts() const override { return newest().has_steps != 0; }
  const std::vector<Horizon>& horizons() const override { return layers_.back().horizons(); }

  bool was_fixed() const { return newest().was_fixed != 0; }
  // In format(), or null.
  const std::byte* Find(int64_t key) const;

 private:
  const PackedHeader& newest() const { return layers_.back().header(); }

  std::vector<PackedRows> layers_;  // The oldest is first.
};

}  // namespace lode::internal
