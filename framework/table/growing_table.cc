#include "framework/table/growing_table.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>
#include <utility>

#include "framework/base/status.h"

namespace lode::internal {
namespace {

// At 100 steps a second, the half that is kept covers two days.
constexpr size_t kMostFingerprints = 1 << 25;

// Pairs of numbers in [0, 1).
class UniformPairs {
 public:
  explicit UniformPairs(uint64_t seed) : state_(seed) {}

  std::pair<float, float> Next() {
    const uint64_t bits = HashKey(state_ += 0x9E3779B97F4A7C15);
    return {static_cast<float>(static_cast<int32_t>(bits >> 40)) * 0x1p-24F,
            static_cast<float>(static_cast<int32_t>(bits & 0xFFFFFF)) * 0x1p-24F};
  }

 private:
  uint64_t state_;
};

}  // namespace

void FirstValues::Fill(int64_t key, int64_t width, float* row) const {
  if (kind == Kind::kConstant) return std::fill(row, row + width, offset);
  UniformPairs random(HashKey(key ^ HashKey(seed)));
  if (kind == Kind::kUniform) {
    for (int64_t i = 0; i < width; i += 2) {
      const auto [first, second] = random.Next();
      row[i] = offset + spread * first;
      if (i + 1 < width) row[i + 1] = offset + spread * second;
    }
    return;
  }
  const bool truncated = kind == Kind::kTruncatedNormal;
  for (int64_t filled = 0; filled < width;) {
    // The Box-Muller transform.
    const auto [first, second] = random.Next();
    const float radius = std::sqrt(-2 * std::log(1 - first));
    const float angle = 2 * std::numbers::pi_v<float> * second;
    for (const float value : {radius * std::cos(angle), radius * std::sin(angle)}) {
      if (filled < width && !(truncated && std::fabs(value) > 2)) {
        row[filled++] = offset + spread * value;
      }
    }
  }
}

GrowingTable::GrowingTable(Ledger ledger)
    : ledger_(std::move(ledger)), rows_(ledger_.width + ledger_.state.floats()) {}

std::unique_ptr<GrowingTable> GrowingTable::Clone() const {
  auto copy = std::make_unique<GrowingTable>(ledger_);
  copy->rows_ = rows_.Clone();
  copy->candidates_ = candidates_.Clone();
  return copy;
}

void GrowingTable::ForEachRowAfter(int64_t step, RowVisitor visit) const {
  rows_.ForEachUsedAfter(step, [&](int64_t row) {
    visit(rows_.use(row), reinterpret_cast<const std::byte*>(rows_.at(row)));
  });
}

std::optional<TableVersion> GrowingTable::VersionAt(int64_t step) const {
  const std::vector<uint32_t>& past = ledger_.fingerprints;
  if (step < 0 || step > ledger_.step || ledger_.step - step >= std::ssize(past)) {
    return std::nullopt;
  }
  return TableVersion{step, past.rbegin()[ledger_.step - step]};
}

size_t GrowingTable::BytesWith(const TableRoom& room) const {
  const bool capped = evicts() || room.max_rows > 0;
  const int64_t count = rows_.size() + room.new_rows;
  const int64_t new_state = ledger_.state.parts == 0 ? room.state.floats() : 0;
  return rows_.BytesFor(count, capped) + count * new_state * sizeof(float) +
         candidates_.BytesFor(candidates_.size() + room.new_candidates, capped) +
         ledger_.fingerprints.size() * sizeof(uint32_t);
}

absl::Status GrowingTable::Reserve(const TableRoom& room) {
  const RowState& state = room.state;
  LODE_REQUIRE(room.new_rows >= 0 && room.new_candidates >= 0 && state.parts >= 0 &&
                   state.parts <= 2 && state.width >= 0 && state.width <= width(),
               "input Room does not describe a step of this table");
  if (room.new_rows > kMaxTableRows - rows_.size() ||
      room.new_candidates > kMaxTableRows - candidates_.size()) {
    return Error(absl::StatusCode::kResourceExhausted, "one process holds at most ", kMaxTableRows,
                 " keys of a table; give it max_rows, or shard it over more ranks");
  }
  const RowState& held = ledger_.state;
  LODE_REQUIRE(held.parts == 0 || (held.rule == state.rule && held.parts == state.parts &&
                                   held.width == state.width),
               "the table holds the state of another optimizer; train it with one optimizer, or to "
               "change that, load a checkpoint with weights_only");
  const bool capped = room.max_rows > 0;
  rows_.Reserve(room.new_rows, capped);
  candidates_.Reserve(room.new_candidates, capped);
  if (held.parts == 0) rows_.Widen(state.floats(), static_cast<float>(state.first));
  ledger_.state = state;
  std::vector<uint32_t>& past = ledger_.fingerprints;
  if (past.size() == past.capacity()) past.reserve(2 * past.size());
  ledger_.horizons.reserve(ledger_.horizons.size() + 1);
  ledger_.evicts |= capped;
  return absl::OkStatus();
}

void GrowingTable::NoteWritten(int64_t row) {
  rows_.Touch(row, next_step());
  const float* values = rows_.at(row);
  const int64_t columns = width();
  uint64_t hash = rows_.use(row).key + next_step() * 0x9E3779B97F4A7C15;
  for (int64_t i = 0; i + 1 < columns; i += 2) {
    uint64_t pair = 0;
    std::memcpy(&pair, values + i, sizeof pair);
    hash = std::rotl(hash, 7) + pair;
  }
  written_ += static_cast<uint32_t>(HashKey(hash + std::bit_cast<uint32_t>(values[columns - 1])));
}

void GrowingTable::EndStep(int64_t max_rows) {
  if (max_rows > 0) {
    if (const std::optional<KeyUse> last = rows_.EvictDownTo(max_rows)) {
      AdvanceHorizon(ledger_.horizons, {ledger_.share, *last});
      written_ += static_cast<uint32_t>(HashKey(HashKey(last->key) + last->step));
    }
    candidates_.EvictDownTo(max_rows);
  }
  std::vector<uint32_t>& past = ledger_.fingerprints;
  past.push_back(past.back() + std::exchange(written_, 0));
  if (past.size() >= kMostFingerprints)
    past.erase(past.begin(), past.end() - kMostFingerprints / 2);
  ++ledger_.step;
}

absl::Status CheckWholeTable(const KeyedTable& table) {
  const GrowingTable* growing = GrowingTable::From(&table);
  LODE_REQUIRE(growing == nullptr || growing->ledger().share.whole(),
               "this rank has only a share of a keyed table; save a checkpoint, and give that to "
               "`lode export` or `lode delta`");
  return absl::OkStatus();
}

}  // namespace lode::internal
