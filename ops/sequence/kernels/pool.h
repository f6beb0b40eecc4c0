// Pooling, as the CPU and CUDA kernels both see it.
#pragma once

#include <cmath>

#include "ops/sequence/args.h"
#include "ops/sequence/kernels/sequences.h"
#include "ops/simd/arrays/sequence.h"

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

// Shares out the gradient of one pooled value among rows [begin, end) of its column, to which `x`
// and `d_x` point. Of equal maxima the first takes it all.
template <class T>
LODE_HOST_DEVICE void UnpoolColumn(SequencePoolType type, int64_t begin, int64_t end, int64_t width,
                                   const T* x, T gradient, T* d_x) {
  using Type = SequencePoolType;
  const auto length = static_cast<T>(end - begin);
  if (type == Type::kAverage) gradient /= length;
  if (type == Type::kSqrt) gradient /= std::sqrt(length);
  const bool to_all = type == Type::kSum || type == Type::kAverage || type == Type::kSqrt;
  int64_t chosen = type == Type::kLast ? end - 1 : begin;
  for (int64_t row = begin + 1; type == Type::kMax && row < end; ++row) {
    if (x[row * width] > x[chosen * width]) chosen = row;
  }
  for (int64_t row = begin; row < end; ++row) {
    d_x[row * width] = to_all || row == chosen ? gradient : 0;
  }
}

inline simd::RowPooling::Kind TunedPoolKind(SequencePoolType type) {
  using Kind = simd::RowPooling::Kind;
  constexpr Kind kInSchemaOrder[] = {Kind::kAverage, Kind::kSum,  Kind::kSqrt,
                                     Kind::kMax,     Kind::kLast, Kind::kFirst};
  return kInSchemaOrder[static_cast<int>(type)];
}

// One input of pool_features.
struct PooledFeature {
  static PooledFeature Of(const Operand& rows, const Operand* ids, Side side) {
    return {.offsets = InnermostOn(side, ids != nullptr ? *ids : rows),
            .rows = rows.as<float>(),
            .table_rows = rows.rows(),
            .width = rows.row_size(),
            .ids = ids != nullptr ? ids->as<int64_t>() : nullptr,
            .ids_per_row = ids != nullptr ? ids->row_size() : 1};
  }
  static PooledFeature Of(const PoolFeaturesArgs& op, size_t i, Side side) {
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
