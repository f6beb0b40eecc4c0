// Pooling, as the CPU and CUDA kernels both see it.
#pragma once

#include <cmath>

#include "ops/sequence/args.h"
#include "ops/sequence/sequences.h"

namespace lode::kernels {

// Pools one column of one sequence, which value(row) reads.
template <class T, class Value>
LODE_HOST_DEVICE T PoolColumn(const SequencePoolAttrs& attrs, int64_t begin, int64_t end,
                              const Value& value) {
  using Type = SequencePoolType;
  if (begin == end) return attrs.pad_value;
  if (attrs.pooltype == Type::kFirst) return value(begin);
  if (attrs.pooltype == Type::kLast) return value(end - 1);
  T pooled = value(begin);
  for (int64_t row = begin + 1; row < end; ++row) {
    const T next = value(row);
    pooled = attrs.pooltype != Type::kMax ? pooled + next : next > pooled ? next : pooled;
  }
  const auto length = static_cast<T>(end - begin);
  if (attrs.pooltype == Type::kAverage) return pooled / length;
  return attrs.pooltype == Type::kSqrt ? pooled / std::sqrt(length) : pooled;
}

// One input of pool_slots.
struct PooledSlot {
  static PooledSlot Of(const Operand& rows, const Operand* ids, Side side) {
    return {.offsets = InnermostOn(side, ids != nullptr ? *ids : rows),
            .rows = rows.as<float>(),
            .table_rows = rows.rows(),
            .width = rows.row_size(),
            .ids = ids != nullptr ? ids->as<int64_t>() : nullptr,
            .ids_per_row = ids != nullptr ? ids->row_size() : 1};
  }
  static PooledSlot Of(const PoolSlotsArgs& op, size_t i, Side side) {
    return Of(*op.rows[i], op.ids.empty() ? nullptr : op.ids[i], side);
  }

  LODE_HOST_DEVICE int64_t columns() const { return ids_per_row * width; }

  const int64_t* offsets;
  const float* rows;
  int64_t table_rows;
  int64_t width;
  const int64_t* ids;  // Null if `rows` are pooled as they are.
  int64_t ids_per_row;
};

}  // namespace lode::kernels
