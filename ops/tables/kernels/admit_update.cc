// A step of a keyed table. keyed_admit decides and may fail, the executor then finds the memory,
// and keyed_update writes.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "ops/elementwise/kernels/one_number.h"
#include "ops/optimizer/kernels/row_rules.h"
#include "ops/simd/arrays/update.h"
#include "ops/tables/args.h"
#include "ops/tables/kernels/admission.h"

namespace lode::kernels {
namespace {

using internal::GrowingTable;
using internal::KeyedRows;

internal::RowState StateOfRule(KeyedRule rule, int64_t width, float first) {
  const auto number = static_cast<int64_t>(rule);
  if (rule == KeyedRule::kSgd) return {};
  if (rule == KeyedRule::kRowwiseAdagrad) return {number, 1, 1, first};
  return {number, rule == KeyedRule::kAdam || rule == KeyedRule::kFtrl ? 2 : 1, width, first};
}

// The cap on this rank's rows, or 0.
absl::StatusOr<int64_t> OwnCap(const KeyedAdmitAttrs& attrs, const GrowingTable& table,
                               const internal::RowState& state) {
  int64_t cap = attrs.max_rows;
  if (attrs.max_bytes > 0) {
    const size_t row = (table.width() + state.floats()) * sizeof(float);
    const size_t candidate = attrs.min_score > 0 ? sizeof(float) + KeyedRows::kMostOverhead : 0;
    const auto each = static_cast<int64_t>(row + KeyedRows::kMostOverhead + candidate);
    LODE_REQUIRE(attrs.max_bytes >= each, "max_bytes is ", attrs.max_bytes,
                 ", but one key with its optimizer's state takes ", each);
    cap = std::min(cap > 0 ? cap : INT64_MAX, attrs.max_bytes / each);
  }
  return cap <= 0 ? 0 : std::max<int64_t>(table.ledger().share.Of({cap})[0], 1);
}

// A program file may give the update any rows and any room.
absl::Status CheckRoom(const KeyedUpdateArgs& op, const GrowingTable& table,
                       const internal::TableRoom& room) {
  int64_t admitted = 0;
  int64_t waiting = 0;
  bool inside = true;
  for (int64_t i = 0, count = op.rows.rows(); i < count; ++i) {
    const int64_t row = op.rows.as<int64_t>()[i];
    admitted += row == kAdmittedKey;
    waiting += row == kWaitingKey;
    inside &= row < table.rows().size();
  }
  const auto rule = static_cast<KeyedRule>(room.state.rule);
  const internal::RowState state = StateOfRule(rule, table.width(), 0);
  LODE_REQUIRE(inside && admitted <= room.new_rows && waiting <= room.new_candidates &&
                   state.parts == room.state.parts && state.width == room.state.width &&
                   (waiting == 0 || op.totals != nullptr) &&
                   (rule != KeyedRule::kAdam || op.powers != nullptr),
               "its inputs are not what keyed_admit gave for this table");
  return absl::OkStatus();
}

class KeyedStep {
 public:
  KeyedStep(const KeyedUpdateArgs& op, GrowingTable& table)
      : op_(op),
        table_(table),
        rows_(table.rows()),
        kind_(static_cast<KeyedRule>(table.ledger().state.rule)),
        rule_(BeginStep()) {}

  void Run() {
    // In pieces, so that the next one's rows load meanwhile.
    constexpr int64_t kPiece = 8;
    constexpr int64_t kLookAhead = 16;
    int64_t rows[kPiece];
    const int64_t count = op_.rows.rows();
    for (int64_t start = 0; start < count;) {
      int64_t length = 0;
      while (length < kPiece && start + length < count) {
        Prefetch(std::min(start + length + kLookAhead, count - 1));
        if ((rows[length] = RowOf(start + length)) < 0) break;
        ++length;
      }
      if (length > 0) Update(op_.grad.as<float>() + start * table_.width(), rows, length);
      start += length + (length < kPiece);
    }
  }

 private:
  simd::UpdateRule<float> BeginStep() const {
    using enum simd::UpdateKind;
    const KeyedUpdateAttrs& attrs = op_.attrs;
    simd::UpdateRule<float> rule = {kSgd, attrs.beta1, attrs.beta2, attrs.epsilon,
                                    RateIn<float>(op_.learning_rate)};
    rule.kept = 1 - rule.rate * attrs.coeff;
    if (kind_ == KeyedRule::kMomentum) rule.kind = attrs.use_nesterov ? kNesterov : kMomentum;
    if (kind_ == KeyedRule::kAdagrad) rule.kind = kAdagrad;
    if (kind_ == KeyedRule::kAdam) {
      const auto* powers = op_.powers->as<float>();
      const float root = std::sqrt(1 - powers[1]);
      rule.kind = kAdam;
      rule.rate *= root / (1 - powers[0]);
      rule.epsilon *= root;
    }
    return rule;
  }

  void Prefetch(int64_t i) const {
    const int64_t found = op_.rows.as<int64_t>()[i];
    if (found >= 0) rows_.PrefetchToWrite(found);
    if (found == kAdmittedKey) rows_.PrefetchSlot(op_.keys.as<int64_t>()[i]);
  }

  // Adds the key, or its score, where that is due. Gives a negative number if it has no row.
  int64_t RowOf(int64_t i) {
    const int64_t found = op_.rows.as<int64_t>()[i];
    if (found >= kSkippedKey) return found;
    const int64_t key = op_.keys.as<int64_t>()[i];
    KeyedRows& candidates = table_.candidates();
    int64_t candidate = candidates.Find(key);
    if (found == kWaitingKey) {
      if (candidate < 0) *candidates.at(candidate = candidates.Insert({0, key})) = 0;
      *candidates.at(candidate) += op_.totals->as<float>()[i];
      candidates.Touch(candidate, table_.next_step());
    }
    if (found != kAdmittedKey) return kSkippedKey;
    if (candidate >= 0) candidates.Erase(candidate);
    const int64_t row = rows_.Insert({table_.next_step(), key});
    const GrowingTable::Ledger& ledger = table_.ledger();
    ledger.first_values.Fill(key, ledger.width, rows_.at(row));
    std::fill_n(Part(1, row), ledger.state.floats(), static_cast<float>(ledger.state.first));
    return row;
  }

  // The values are part 0, and the state follows.
  float* Part(int part, int64_t row) const { return rows_.at(row) + part * table_.width(); }

  void Update(const float* gradient, const int64_t* rows, int64_t count) {
    const int64_t width = table_.width();
    if (kind_ == KeyedRule::kRowwiseAdagrad || kind_ == KeyedRule::kFtrl) {
      const FtrlRule<float> ftrl = {rule_.rate, op_.attrs.l1, op_.attrs.l2, op_.attrs.lr_power};
      for (int64_t i = 0; i < count; ++i) {
        if (kind_ == KeyedRule::kFtrl) {
          ftrl.Apply(gradient + i * width, width, Part(0, rows[i]), Part(1, rows[i]),
                     Part(2, rows[i]));
        } else {
          ApplyRowwiseAdagrad(rule_.rate, rule_.epsilon, gradient + i * width, width,
                              Part(0, rows[i]), *Part(1, rows[i]));
        }
      }
    } else {
      simd::Update(rule_,
                   {gradient, rows, width, Part(0, 0), Part(1, 0), Part(2, 0), rows_.stride()}, 0,
                   count);
    }
    for (int64_t i = 0; i < count; ++i) table_.NoteWritten(rows[i]);
  }

  const KeyedUpdateArgs& op_;
  GrowingTable& table_;
  KeyedRows& rows_;
  KeyedRule kind_;
  simd::UpdateRule<float> rule_;
};

}  // namespace

absl::Status Infer(const KeyedAdmitArgs& op) {
  LODE_RETURN_IF_ERROR(CheckTableShape("W", op.w));
  LODE_RETURN_IF_ERROR(CheckRank("Keys", op.keys, 1));
  LODE_RETURN_IF_ERROR(CheckOneNumber("Count", &op.count));
  if (op.found != nullptr) LODE_RETURN_IF_ERROR(CheckShape("Found", *op.found, op.keys.shape));
  LODE_REQUIRE(op.totals != nullptr || !(op.attrs.min_score > 0), "min_score needs input Totals");
  if (op.totals != nullptr) LODE_RETURN_IF_ERROR(CheckShape("Totals", *op.totals, op.keys.shape));
  op.rows.dtype = op.room.dtype = DType::kInt64;
  op.rows.shape = op.keys.shape;
  op.room.shape = {kRoomSize};
  return absl::OkStatus();
}

absl::Status RunCpu(const KeyedAdmitArgs& op) {
  const KeyedAdmitAttrs& attrs = op.attrs;
  LODE_ASSIGN_OR_RETURN(const GrowingTable* table, GrowingTableIn(op.w));
  const int64_t count = *op.count.as<int64_t>();
  LODE_REQUIRE(count >= 0 && count <= op.keys.rows(), "Count is ", count, ", but there are ",
               op.keys.rows(), " keys");
  internal::TableRoom room = {.state = StateOfRule(attrs.rule, table->width(), attrs.first_state)};
  LODE_ASSIGN_OR_RETURN(room.max_rows, OwnCap(attrs, *table, room.state));

  const auto* keys = op.keys.as<int64_t>();
  auto* rows = op.rows.as<int64_t>();
  if (op.found != nullptr) {
    std::copy_n(op.found->as<int64_t>(), count, rows);
  } else {
    table->rows().FindAll(absl::MakeSpan(keys, count), rows);
  }
  std::fill(rows + count, rows + op.rows.rows(), kSkippedKey);
  for (int64_t i = 0; i < count; ++i) {
    if (rows[i] != KeyedRows::kAbsent) continue;
    if (attrs.min_score > 0) {
      const int64_t candidate = table->candidates().Find(keys[i]);
      const float earlier = candidate >= 0 ? *table->candidates().at(candidate) : 0;
      const bool earned = earlier + op.totals->as<float>()[i] >= attrs.min_score;
      rows[i] = earned ? kAdmittedKey : kWaitingKey;
    } else {
      rows[i] = WinsDraw(*table, keys[i], attrs.probability) ? kAdmittedKey : kSkippedKey;
    }
    room.new_rows += rows[i] == kAdmittedKey;
    room.new_candidates += rows[i] == kWaitingKey;
  }
  std::memcpy(op.room.data, &room, sizeof room);
  return absl::OkStatus();
}

absl::Status Infer(const KeyedUpdateArgs& op) {
  LODE_RETURN_IF_ERROR(CheckTableShape("Param", op.param));
  LODE_RETURN_IF_ERROR(CheckOneNumber("LearningRate", &op.learning_rate));
  LODE_RETURN_IF_ERROR(CheckRank("Keys", op.keys, 1));
  LODE_RETURN_IF_ERROR(CheckShape("Rows", op.rows, op.keys.shape));
  LODE_RETURN_IF_ERROR(CheckShape("Grad", op.grad, op.param.shape.With(0, op.keys.rows())));
  LODE_RETURN_IF_ERROR(CheckShape("Room", op.room, {kRoomSize}));
  if (op.totals != nullptr) LODE_RETURN_IF_ERROR(CheckShape("Totals", *op.totals, op.keys.shape));
  if (op.powers != nullptr) LODE_RETURN_IF_ERROR(CheckShape("Powers", *op.powers, {2}));
  op.param_out.shape = op.param.shape;
  if (op.powers_out != nullptr) op.powers_out->shape = {2};
  return absl::OkStatus();
}

absl::Status RunCpu(const KeyedUpdateArgs& op) {
  // The executor has made ParamOut the table itself or a copy of it, and has reserved the room.
  LODE_ASSIGN_OR_RETURN(const GrowingTable* next, GrowingTableIn(op.param_out));
  auto& table = const_cast<GrowingTable&>(*next);
  internal::TableRoom room;
  std::memcpy(&room, op.room.data, sizeof room);
  LODE_RETURN_IF_ERROR(CheckRoom(op, table, room));
  KeyedStep(op, table).Run();
  table.EndStep(room.max_rows);
  if (op.powers != nullptr && op.powers_out != nullptr) {
    op.powers_out->as<float>()[0] = op.powers->as<float>()[0] * op.attrs.beta1;
    op.powers_out->as<float>()[1] = op.powers->as<float>()[1] * op.attrs.beta2;
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
