// What placement knows of sizes before any feed has been seen.
#pragma once

#include <cmath>

#include "framework/graph/graph.h"

namespace lode::internal {

// With each unknown size taken as 1. A double, as a file may declare any sizes.
inline double LeastBytes(const Value& value) {
  if (!value.typed) return 0;
  double bytes = SizeOf(value.type.dtype);
  for (const int64_t size : value.type.shape) bytes *= Known(size) ? size : 1;
  return bytes;
}

// For comparing values that grow with the batch. A sequence is taken to have a few rows.
inline double TypicalBytes(const Value& value) {
  constexpr double kRowsInSequence = 8;
  return LeastBytes(value) * (value.typed ? std::pow(kRowsInSequence, value.type.lod.levels()) : 1);
}

// Whether the node takes about one pass over its operands, so that moving them costs more than it
// does.
inline bool IsCheap(const Node& node) { return node.def->cost.multiply_adds == nullptr; }

}  // namespace lode::internal
