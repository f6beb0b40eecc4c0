// A keyed table as training has it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "framework/table/keyed_rows.h"
#include "framework/table/keyed_table.h"

namespace lode::internal {

// How a new key's row starts. It is numbered and laid out as in checkpoints.
struct FirstValues {
  enum class Kind : int64_t { kConstant, kUniform, kNormal, kTruncatedNormal };

  // Depends on nothing else, so not on the order of the keys, the thread or the rank.
  void Fill(int64_t key, int64_t width, float* row) const;

  Kind kind = Kind::kConstant;
  uint64_t seed = 0;
  float offset = 0;  // The constant, the least value or the mean.
  float spread = 0;  // The size of the range, or the standard deviation.
};

// What an optimizer keeps for each row. It is laid out as in checkpoints.
struct RowState {
  int64_t floats() const { return parts * width; }

  int64_t rule = 0;   // Tells apart optimizers whose state has the same size.
  int64_t parts = 0;  // Such as Adam's two moments.
  int64_t width = 0;  // Of each part.
  double first = 0;   // What a new row's state is filled with.
};

// What a step needs of a table. An op that updates one has it as the bytes of this input, so that
// the executor can find all the memory before anything is changed.
inline constexpr char kRoomSlot[] = "Room";
struct TableRoom {
  int64_t new_rows = 0;
  int64_t new_candidates = 0;
  int64_t max_rows = 0;  // 0 for no cap. It holds for the candidates too.
  RowState state;
};

class GrowingTable final : public KeyedTable {
 public:
  // All but the rows, as a checkpoint has it.
  struct Ledger {
    int64_t width = 0;
    FirstValues first_values;
    RowShare share;  // Of the keys, in a job.
    RowState state;
    bool evicts = false;
    std::vector<Horizon> horizons;
    int64_t step = 0;
    // The fingerprint after each of the latest steps, to tell this table's past from that of
    // another run. The shares' fingerprints add up to the whole table's.
    std::vector<uint32_t> fingerprints = {0};
  };

  explicit GrowingTable(Ledger ledger);
  // Null for a table of another kind.
  static const GrowingTable* From(const KeyedTable* table) {
    return dynamic_cast<const GrowingTable*>(table);
  }
  std::unique_ptr<GrowingTable> Clone() const;

  int64_t width() const override { return ledger_.width; }
  RowFormat format() const override { return RowFormat::kFloat32; }
  TableVersion version() const override { return {ledger_.step, ledger_.fingerprints.back()}; }
  int64_t CountRows() const override { return rows_.size(); }
  size_t bytes() const override { return BytesWith({}); }
  void Lookup(absl::Span<const int64_t> keys, float* values, int64_t* rows) const override {
    rows_.FindAll(keys, rows, values, width());
  }
  void ForEachRow(RowVisitor visit) const override { ForEachRowAfter(-1, visit); }
  bool evicts() const override { return ledger_.evicts; }
  const std::vector<Horizon>& horizons() const override { return ledger_.horizons; }

  // Those that a later step wrote.
  void ForEachRowAfter(int64_t step, RowVisitor visit) const;
  // None for a step that is yet to come, or too long ago.
  std::optional<TableVersion> VersionAt(int64_t step) const;

  const Ledger& ledger() const { return ledger_; }
  // A row holds the values, and then each part of the optimizer's state.
  const KeyedRows& rows() const { return rows_; }
  KeyedRows& rows() { return rows_; }
  // The keys that wait to be admitted, each with its score so far.
  const KeyedRows& candidates() const { return candidates_; }
  KeyedRows& candidates() { return candidates_; }

  size_t BytesWith(const TableRoom& room) const;
  // Changes no row. After it, nothing in the step can fail. Throws std::bad_alloc.
  absl::Status Reserve(const TableRoom& room);

  // The number that a step gives to the rows that it writes.
  int64_t next_step() const { return ledger_.step + 1; }
  // A step calls this for each row that it has written, and then EndStep.
  void NoteWritten(int64_t row);
  void EndStep(int64_t max_rows);

 private:
  Ledger ledger_;
  KeyedRows rows_;
  KeyedRows candidates_{1};
  uint32_t written_ = 0;  // What this step adds to the fingerprint.
};

// Fails for one rank's share, which must not pass for the table in an export or a delta.
absl::Status CheckWholeTable(const KeyedTable& table);

}  // namespace lode::internal
