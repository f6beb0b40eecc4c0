// What happens to values between the products of a quantised network.
#pragma once

#include <cstdint>
#include <span>

#include "ops/simd/arrays/activation.h"

namespace lode::simd {

// Floats, or with a grid bytes that count its levels from the lowest.
struct Encoded {
  void* data = nullptr;
  const Grid* grid = nullptr;
};

struct Stage {
  enum class Kind : uint8_t {
    kRound,  // Onto the Grid in `numbers`.
    kActivate,
    kAddResidual,
    kAddColumns,  // `numbers` has one for each column.
    kScale,       // These two take one number.
    kShift,
  };

  Kind kind = Kind::kRound;
  Activation activation = {};
  const void* numbers = nullptr;
};

// Where a tile lies in the matrices that the stages read and write.
struct StagePlace {
  int64_t rows;
  int64_t width;
  int64_t column;
  int64_t offset;  // Of its first element.
  int64_t stride;
};

// Takes a tile of floats, whose rows fill whole vectors, through the stages and stores it. The tile
// is spoilt. If `out` is bytes, the last stage rounds onto their grid. Returns false if that meets
// a NaN, which has no level.
bool FinishStages(float* tile, const StagePlace& place, std::span<const Stage> stages,
                  const Encoded& residual, const Encoded& out);

// The same for `count` elements of `in`, with stages that take neither columns nor a residual.
bool Requantize(const Encoded& in, int64_t count, std::span<const Stage> stages,
                const Encoded& out);

inline bool RoundToGrid(const Encoded& in, int64_t count, const Grid& grid, const Encoded& out) {
  const Stage round[] = {{.numbers = &grid}};
  return Requantize(in, count, round, out);
}

}  // namespace lode::simd
