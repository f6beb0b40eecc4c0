// A table whose rows are found by 64-bit keys.
//
// It travels as a tensor of shape [0, width] whose memory owns it. So a scope holds it, a snapshot
// shares it and the executor counts its holders as for any other variable.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "framework/table/evictions.h"
#include "framework/table/row_format.h"
#include "framework/tensor/tensor.h"

namespace lode::internal {

// Keeps the sizes that a file may declare far from overflowing.
inline constexpr int64_t kMaxTableWidth = 1 << 16;
inline constexpr int64_t kMaxTableRows = int64_t{3} << 30;

// Tells the contents of a table from all others, whatever the format of its rows.
struct TableVersion {
  int64_t step = 0;
  uint32_t fingerprint = 0;  // Of all that the steps so far have written.

  bool operator==(const TableVersion&) const = default;
};

class KeyedTable {
 public:
  using RowVisitor = absl::FunctionRef<void(KeyUse use, const std::byte* row)>;

  // Null unless the tensor is a table, or `data` is that of one.
  static const KeyedTable* Of(const Tensor& tensor);
  static const KeyedTable* At(const void* data);
  static Tensor AsTensor(std::unique_ptr<KeyedTable> table);

  virtual ~KeyedTable() = default;

  virtual int64_t width() const = 0;
  virtual RowFormat format() const = 0;
  virtual TableVersion version() const = 0;
  virtual int64_t CountRows() const = 0;
  virtual size_t bytes() const = 0;  // Of memory. Rows that are served from a file take none.

  // Writes a row of `values` for each key that it has. In `rows` it gives -1 for any other, and
  // for those the number of their row, which means something only while the table is in training.
  virtual void Lookup(absl::Span<const int64_t> keys, float* values, int64_t* rows) const = 0;
  // In no set order. The rows are in format(), and last as long as the table is unchanged.
  virtual void ForEachRow(RowVisitor visit) const = 0;

  // Whether the table has had a cap, so that copies of its rows must keep their steps.
  virtual bool evicts() const = 0;
  virtual const std::vector<Horizon>& horizons() const = 0;
};

}  // namespace lode::internal
