// Putting host tensors end to end, and cutting them apart.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/tensor/tensor.h"

namespace lode::internal {

// The pieces must agree in all but their size along `axis`, which is 0 if they have a LoD.
absl::StatusOr<Tensor> JoinPieces(const std::vector<Tensor>& pieces, int axis, bool pin_memory);

// Repeats the last position along `axis`, of which there must be one, until there are `size`.
absl::StatusOr<Tensor> RepeatLast(const Tensor& tensor, int axis, int64_t size);

// Positions [begin, end) along an axis. The LoD is kept unless that is the first.
absl::StatusOr<Tensor> CutPositions(const Tensor& tensor, int axis, int64_t begin, int64_t end);

// The outermost sequences [begin, end), with all that is nested in them.
absl::StatusOr<Tensor> CutOuterSequences(const Tensor& tensor, int64_t begin, int64_t end);

}  // namespace lode::internal
