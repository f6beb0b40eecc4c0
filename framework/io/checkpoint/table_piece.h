// A keyed table, or one rank's share of it, as a piece of a checkpoint. docs/formats.md gives the
// layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "framework/io/file.h"
#include "framework/table/growing_table.h"

namespace lode::internal {

void WriteTablePiece(const GrowingTable& table,
                     absl::FunctionRef<void(const void* bytes, size_t size)> write);

// Reads only the start of the piece at which the file stands. The fingerprints of pieces add up.
absl::StatusOr<TableVersion> ReadTablePieceVersion(InputFile& file);

// Gathers the keys of one share from the pieces that may hold some, a chunk at a time.
class TableAssembler {
 public:
  using Read = absl::FunctionRef<absl::Status(void* to, size_t size)>;

  TableAssembler(int64_t width, RowShare share, bool with_state)
      : width_(width), share_(share), with_state_(with_state) {}

  // `read` gives the `size` bytes of the piece that holds `from`. Throws std::bad_alloc.
  absl::Status Add(RowShare from, uint64_t size, Read read);
  // After at least one piece.
  Tensor Finish() &&;

 private:
  absl::Status AddRows(int64_t count, int64_t floats, Read read, KeyedRows& to) const;

  int64_t width_;
  RowShare share_;
  bool with_state_;
  GrowingTable::Ledger ledger_;
  std::unique_ptr<GrowingTable> rows_;  // Its own ledger lacks what later pieces add.
};

}  // namespace lode::internal
