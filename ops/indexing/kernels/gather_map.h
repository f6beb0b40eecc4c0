// What all gathers and scatters come down to: a list of runs of elements in a tensor, whose places
// depend on an index tensor.
#pragma once

#include <cstdint>

#include "ops/elementwise/kernels/scalar.h"
#include "ops/indexing/args.h"

namespace lode::kernels {

// Strides and offsets are in elements.
struct GatherMap {
  // The runs make a grid. A step along one of its axes moves through the tensor and the index.
  struct Axis {
    int64_t size;
    int64_t tensor_stride;
    int64_t index_stride;
  };
  // Each run is then found by `depth` adjacent numbers of the index, one for each Coordinate.
  struct Coordinate {
    int64_t limit;
    int64_t stride;
  };

  static GatherMap AlongAxis(const Shape& tensor, const Operand& index, int axis);
  static GatherMap LeadingCoordinates(const Shape& tensor, const Operand& index);
  static GatherMap ElementsAlongAxis(const Shape& tensor, const Operand& index, int axis);

  int64_t count() const;
  LODE_HOST_DEVICE int64_t IndexAt(int64_t position) const {
    return index_size == 8 ? static_cast<const int64_t*>(index)[position]
                           : static_cast<const int32_t*>(index)[position];
  }

  const void* index;
  int64_t index_size;   // Of one number, in bytes.
  int64_t index_count;  // Of all its numbers.
  int64_t run;
  int rank = 0;
  int depth = 0;
  Axis axes[Shape::kMaxRank] = {};
  Coordinate coordinates[Shape::kMaxRank] = {};
};

// These check an index's shape for the three kinds of GatherMap. The first two give the shape of
// what is gathered, and for the first a column counts as a list.
absl::StatusOr<Shape> GatheredAlong(const Shape& x, const Shape& index, int64_t axis_entry);
absl::StatusOr<Shape> GatheredByCoordinates(const Shape& x, const Shape& index);
absl::Status CheckElementIndex(const Shape& input, const Shape& index, int64_t axis_entry);

GatherMap GatherMapOf(const AxisGatherArgs& op);
GatherMap GatherMapOf(const GatherNdArgs& op);
GatherMap GatherMapOf(const TakeAlongAxisArgs& op);

absl::Status DescribeBadPick(int64_t value, int64_t position, int64_t limit);

// For any rule but kAssign.
template <class T>
LODE_HOST_DEVICE T CombinePicked(ScatterRule rule, T old_value, T value) {
  if (rule == ScatterRule::kAmin) return value < old_value ? value : old_value;
  if (rule == ScatterRule::kAmax) return old_value < value ? value : old_value;
  return rule == ScatterRule::kAdd ? Plus(old_value, value) : Times(old_value, value);
}

// Takes `gradient` back to before picked[i] met the value before[i], and returns that of picked[i].
// Only the rules that multiply or compare read the two arrays.
template <class T>
LODE_HOST_DEVICE T UndoPick(ScatterRule rule, const T* before, const T* picked, int64_t i,
                            T& gradient) {
  const T after = gradient;
  if (rule == ScatterRule::kAdd) return after;
  if (rule == ScatterRule::kMul) {
    gradient *= picked[i];
    return after * before[i];
  }
  const bool won =
      rule == ScatterRule::kAssign || CombinePicked(rule, before[i], picked[i]) != before[i];
  if (won) gradient = 0;
  return won ? after : 0;
}

// On the CPU. `picked` holds the runs end to end.
absl::Status GatherByMap(const GatherMap& map, const Operand& tensor, Operand& picked);
absl::Status ScatterByMap(const GatherMap& map, const void* picked, ScatterRule rule,
                          Operand& tensor);

// The gradient of GatherByMap.
absl::Status GatherByMapBackward(const GatherMap& map, const Operand& d_picked, Operand* d_tensor);
// The gradients of ScatterByMap. `d_tensor` comes in as that of the result. Only the rules that
// multiply or compare read `tensor` and `picked`, as they were before.
absl::Status ScatterByMapBackward(const GatherMap& map, const void* picked, ScatterRule rule,
                                  const Operand& tensor, Operand& d_tensor, void* d_picked,
                                  Scratch& scratch);

}  // namespace lode::kernels
