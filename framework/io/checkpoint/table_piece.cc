#include "framework/io/checkpoint/table_piece.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "framework/base/status.h"
#include "framework/io/checkpoint/files.h"
#include "framework/io/checkpoint/manifest.h"

namespace lode::internal {
namespace {

struct TablePieceHead {
  int64_t width = 0;
  int64_t step = 0;
  uint32_t fingerprint = 0;
  uint32_t evicts = 0;
  FirstValues first_values;
  RowState state;
  uint32_t horizons = 0;
  uint32_t fingerprints = 0;
  uint32_t rows = 0;
  uint32_t candidates = 0;

  int64_t floats_per_row() const { return width + state.floats(); }
  bool Fits(uint64_t size) const {
    if (step < 0 || step > INT64_MAX / 2 || fingerprints == 0 || rows > kMaxTableRows ||
        candidates > kMaxTableRows || width <= 0 || width > kMaxTableWidth || state.parts < 0 ||
        state.parts > 2 || state.width < 0 || state.width > width) {
      return false;
    }
    return size == sizeof *this + horizons * sizeof(Horizon) + fingerprints * sizeof(uint32_t) +
                       rows * (sizeof(KeyUse) + floats_per_row() * sizeof(float)) +
                       candidates * (sizeof(KeyUse) + sizeof(float));
  }
};
static_assert(sizeof(TablePieceHead) == 96, "files hold it as it is, so it must have no padding");

void WriteKeyedRows(const KeyedRows& rows, absl::FunctionRef<void(const void*, size_t)> write) {
  std::vector<std::byte> chunk;
  const auto append = [&](const void* bytes, size_t size) {
    const auto* start = static_cast<const std::byte*>(bytes);
    chunk.insert(chunk.end(), start, start + size);
  };
  for (int64_t row = 0; row < rows.size(); ++row) {
    const KeyUse use = rows.use(row);
    append(&use, sizeof use);
    append(rows.at(row), rows.floats() * sizeof(float));
    if (chunk.size() < kCheckpointChunk && row + 1 < rows.size()) continue;
    write(chunk.data(), chunk.size());
    chunk.clear();
  }
}

}  // namespace

void WriteTablePiece(const GrowingTable& table,
                     absl::FunctionRef<void(const void*, size_t)> write) {
  const GrowingTable::Ledger& ledger = table.ledger();
  const TablePieceHead head = {ledger.width,
                               ledger.step,
                               table.version().fingerprint,
                               ledger.evicts,
                               ledger.first_values,
                               ledger.state,
                               static_cast<uint32_t>(ledger.horizons.size()),
                               static_cast<uint32_t>(ledger.fingerprints.size()),
                               static_cast<uint32_t>(table.rows().size()),
                               static_cast<uint32_t>(table.candidates().size())};
  write(&head, sizeof head);
  if (head.horizons > 0) write(ledger.horizons.data(), head.horizons * sizeof(Horizon));
  write(ledger.fingerprints.data(), head.fingerprints * sizeof(uint32_t));
  WriteKeyedRows(table.rows(), write);
  WriteKeyedRows(table.candidates(), write);
}

absl::StatusOr<TableVersion> ReadTablePieceVersion(InputFile& file) {
  LODE_ASSIGN_OR_RETURN(const auto head, file.ReadNumber<TablePieceHead>());
  return TableVersion{head.step, head.fingerprint};
}

absl::Status TableAssembler::Add(RowShare from, uint64_t size, Read read) {
  TablePieceHead head;
  if (size >= sizeof head) LODE_RETURN_IF_ERROR(read(&head, sizeof head));
  if (head.width != width_ || !head.Fits(size)) return Damaged("its rows do not fill it");
  const RowState state = with_state_ ? head.state : RowState();
  if (rows_ == nullptr) {
    ledger_ = {width_, head.first_values, share_, state, false, {}, head.step};
    rows_ = std::make_unique<GrowingTable>(ledger_);
    ledger_.fingerprints.assign(head.fingerprints, 0);
  }
  if (head.step != ledger_.step || head.fingerprints != ledger_.fingerprints.size() ||
      state.parts != ledger_.state.parts || state.width != ledger_.state.width) {
    return Damaged("its pieces are of different steps");
  }
  ledger_.evicts |= head.evicts != 0;
  for (uint32_t i = 0; i < head.horizons; ++i) {
    Horizon horizon;
    LODE_RETURN_IF_ERROR(read(&horizon, sizeof horizon));
    if (!horizon.share.Suits({0})) return Damaged("it has evicted from a rank that cannot be");
    AdvanceHorizon(ledger_.horizons, horizon);
  }
  std::vector<uint32_t> past(head.fingerprints);
  LODE_RETURN_IF_ERROR(read(past.data(), past.size() * sizeof(uint32_t)));
  // One rank takes over each piece's part of the sums.
  for (size_t i = 0; from.index % share_.count == share_.index && i < past.size(); ++i) {
    ledger_.fingerprints[i] += past[i];
  }
  LODE_RETURN_IF_ERROR(AddRows(head.rows, head.floats_per_row(), read, rows_->rows()));
  return AddRows(head.candidates, 1, read, rows_->candidates());
}

absl::Status TableAssembler::AddRows(int64_t count, int64_t floats, Read read,
                                     KeyedRows& to) const {
  const size_t record_bytes = sizeof(KeyUse) + floats * sizeof(float);
  const auto per_chunk = static_cast<int64_t>(kCheckpointChunk / record_bytes + 1);
  std::vector<std::byte> chunk(std::min(count, per_chunk) * record_bytes);
  for (int64_t done = 0; done < count; done += per_chunk) {
    const int64_t records = std::min(count - done, per_chunk);
    LODE_RETURN_IF_ERROR(read(chunk.data(), records * record_bytes));
    LODE_REQUIRE(to.size() + records <= kMaxTableRows, "one process holds at most ", kMaxTableRows,
                 " keys of a table; load it on more ranks");
    to.Reserve(records, /*evicts=*/false);
    for (int64_t i = 0; i < records; ++i) {
      const std::byte* next = &chunk[i * record_bytes];
      KeyUse use;
      std::memcpy(&use, next, sizeof use);
      next += sizeof use;
      if (!HasKey(share_, use.key)) continue;
      if (use.step < 0 || use.step > ledger_.step || to.Find(use.key) != KeyedRows::kAbsent) {
        return Damaged(Cat("it has the key ", use.key, " twice, or from a step yet to come"));
      }
      std::memcpy(to.at(to.Insert(use)), next, to.floats() * sizeof(float));
    }
  }
  return absl::OkStatus();
}

Tensor TableAssembler::Finish() && {
  auto table = std::make_unique<GrowingTable>(std::move(ledger_));
  table->rows() = std::move(rows_->rows());
  table->candidates() = std::move(rows_->candidates());
  return KeyedTable::AsTensor(std::move(table));
}

}  // namespace lode::internal
