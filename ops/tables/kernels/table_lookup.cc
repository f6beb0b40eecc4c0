// Making a keyed table, and reading it.
#include <algorithm>
#include <memory>

#include "framework/base/parallel.h"
#include "framework/op/control.h"
#include "ops/elementwise/kernels/one_number.h"
#include "ops/nn/kernels/embedding.h"
#include "ops/tables/args.h"
#include "ops/tables/kernels/admission.h"

namespace lode::kernels {
namespace {

internal::FirstValues FirstValuesOf(const KeyedTableArgs& op) {
  const KeyedTableAttrs& attrs = op.attrs;
  using Kind = internal::FirstValues::Kind;
  const auto seed =
      static_cast<uint32_t>(op.shared_seed != nullptr ? op.shared_seed->IndexAt(0) : attrs.seed);
  switch (attrs.distribution) {
    case FirstValuesKind::kUniformRandom:
      return {Kind::kUniform, seed, attrs.min, attrs.max - attrs.min};
    case FirstValuesKind::kGaussianRandom:
      return {Kind::kNormal, seed, attrs.mean, attrs.deviation};
    case FirstValuesKind::kTruncatedGaussianRandom:
      return {Kind::kTruncatedNormal, seed, attrs.mean, attrs.deviation};
    case FirstValuesKind::kFillConstant:
      break;
  }
  return {Kind::kConstant, seed, attrs.value};
}

absl::Span<const int64_t> KeysOf(const Operand& ids, Scratch& scratch) {
  const auto count = static_cast<size_t>(ids.numel());
  if (ids.dtype == DType::kInt64) return {ids.as<int64_t>(), count};
  auto* keys = scratch.Take<int64_t>(ids.numel());
  std::copy_n(ids.as<int32_t>(), count, keys);
  return {keys, count};
}

}  // namespace

absl::Status Infer(const KeyedTableArgs& op) {
  const KeyedTableAttrs& attrs = op.attrs;
  LODE_REQUIRE(attrs.dtype == DType::kFloat32, "dtype is ", attrs.dtype,
               ", but a keyed table holds float32");
  LODE_REQUIRE(attrs.shape.size() == 2 && attrs.shape[0] == 0 && attrs.shape[1] > 0 &&
                   attrs.shape[1] <= internal::kMaxTableWidth,
               "a keyed table's shape is [0, width], with a width from 1 to ",
               internal::kMaxTableWidth);
  LODE_REQUIRE(attrs.rank >= 0 && attrs.rank < attrs.ranks, "there is no rank ", attrs.rank,
               " among ", attrs.ranks);
  op.out.dtype = attrs.dtype;
  op.out.shape = {0, attrs.shape[1]};
  return CheckOneNumber("SharedSeed", op.shared_seed);
}

absl::Status RunControl(const KeyedTableArgs& op, Control& control) {
  LODE_RETURN_IF_ERROR(Infer(op));
  control.Give(op.out,
               internal::KeyedTable::AsTensor(
                   std::make_unique<internal::GrowingTable>(internal::GrowingTable::Ledger{
                       op.attrs.shape[1], FirstValuesOf(op), {op.attrs.rank, op.attrs.ranks}})));
  return absl::OkStatus();
}

absl::Status Infer(const KeyedLookupArgs& op) {
  LODE_RETURN_IF_ERROR(CheckTableShape("W", op.w));
  LODE_ASSIGN_OR_RETURN(op.out.shape, LookupShape(op.w, op.ids));
  op.out.lod = op.ids.lod;
  if (op.rows != nullptr) {
    op.rows->dtype = DType::kInt64;
    op.rows->ShapeLike(op.ids);
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const KeyedLookupArgs& op) {
  const KeyedLookupAttrs& attrs = op.attrs;
  LODE_ASSIGN_OR_RETURN(const internal::KeyedTable* table, KeyedTableIn(op.w));
  const absl::Span<const int64_t> keys = KeysOf(op.ids, op.scratch);
  for (int64_t i = 0; attrs.fixed_rows > 0 && i < std::ssize(keys); ++i) {
    if ((keys[i] < 0 || keys[i] >= attrs.fixed_rows) && !IsPaddingId(keys[i], attrs.padding_idx)) {
      return IdOutsideTable(keys[i], i / IdsPerRow(op.ids), attrs.fixed_rows);
    }
  }
  // A key that must first earn a score has no values until then.
  const internal::GrowingTable* admitting =
      attrs.is_test || attrs.min_score > 0 ? nullptr : internal::GrowingTable::From(table);
  const int64_t width = table->width();
  int64_t* rows =
      op.rows != nullptr ? op.rows->as<int64_t>() : op.scratch.Take<int64_t>(std::ssize(keys));
  auto* values = op.out.as<float>();
  ParallelRanges(std::ssize(keys), width * 4 + 64, [&](int64_t begin, int64_t end) {
    table->Lookup(keys.subspan(begin, end - begin), values + begin * width, rows + begin);
    for (int64_t i = begin; i < end; ++i) {
      const bool padding = IsPaddingId(keys[i], attrs.padding_idx);
      if (rows[i] >= 0 && !padding) continue;
      if (!padding && admitting != nullptr && WinsDraw(*admitting, keys[i], attrs.probability)) {
        admitting->ledger().first_values.Fill(keys[i], width, values + i * width);
      } else {
        std::fill_n(values + i * width, width, 0.0F);
      }
    }
  });
  return absl::OkStatus();
}

// An optimizer finds this op, and takes its inputs in place of its result.
absl::Status RunCpu(const KeyedLookupBackwardArgs&) {
  return Invalid(
      "a keyed table has no dense gradient to fetch or compute with; use the gradient of the "
      "lookup's result");
}

}  // namespace lode::kernels
