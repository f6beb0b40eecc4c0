#include "ops/transforms/batching/pieces.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "framework/base/status.h"

namespace lode::internal {
namespace {

// A tensor as `count` runs of positions along one axis.
struct Runs {
  Runs(const Tensor& tensor, int axis)
      : bytes(static_cast<const std::byte*>(tensor.data())),
        count(tensor.numel() == 0 ? 0 : tensor.shape().Product(0, axis)),
        positions(tensor.shape()[axis]),
        position_bytes(tensor.shape().Product(axis + 1, tensor.shape().rank()) *
                       SizeOf(tensor.dtype())) {}

  // Gives the end of what it wrote.
  std::byte* Copy(int64_t run, int64_t begin, int64_t end, std::byte* to) const {
    return std::copy_n(bytes + (run * positions + begin) * position_bytes,
                       (end - begin) * position_bytes, to);
  }

  const std::byte* bytes;
  int64_t count;
  int64_t positions;
  size_t position_bytes;
};

std::byte* BytesToFill(Tensor& tensor) { return static_cast<std::byte*>(tensor.mutable_data()); }

}  // namespace

absl::StatusOr<Tensor> JoinPieces(const std::vector<Tensor>& pieces, int axis, bool pin_memory) {
  Shape shape = pieces[0].shape().With(axis, 0);
  LoD::Levels offsets(pieces[0].lod().levels(), {0});
  for (const Tensor& piece : pieces) {
    shape[axis] += piece.shape()[axis];
    for (int level = 0; level < std::ssize(offsets); ++level) {
      const int64_t before = offsets[level].back();
      for (const int64_t end : piece.lod()[level].subspan(1))
        offsets[level].push_back(before + end);
    }
  }
  LODE_ASSIGN_OR_RETURN(Tensor joined, Empty(shape, pieces[0].dtype(), {.pin_memory = pin_memory}));
  LODE_ASSIGN_OR_RETURN(LoD lod, LoD::FromOffsets(std::move(offsets)));
  LODE_RETURN_IF_ERROR(joined.SetLoD(std::move(lod)));
  std::byte* next = BytesToFill(joined);
  for (int64_t run = 0, count = Runs(joined, axis).count; run < count; ++run) {
    for (const Tensor& piece : pieces)
      next = Runs(piece, axis).Copy(run, 0, piece.shape()[axis], next);
  }
  return joined;
}

absl::StatusOr<Tensor> RepeatLast(const Tensor& tensor, int axis, int64_t size) {
  const Runs runs(tensor, axis);
  if (runs.positions == size) return tensor;
  LODE_ASSIGN_OR_RETURN(Tensor padded, Empty(tensor.shape().With(axis, size), tensor.dtype()));
  std::byte* next = BytesToFill(padded);
  for (int64_t run = 0; run < runs.count; ++run) {
    next = runs.Copy(run, 0, runs.positions, next);
    for (int64_t position = runs.positions; position < size; ++position)
      next = runs.Copy(run, runs.positions - 1, runs.positions, next);
  }
  return padded;
}

absl::StatusOr<Tensor> CutPositions(const Tensor& tensor, int axis, int64_t begin, int64_t end) {
  const Runs runs(tensor, axis);
  LODE_ASSIGN_OR_RETURN(Tensor piece,
                        Empty(tensor.shape().With(axis, end - begin), tensor.dtype()));
  std::byte* next = BytesToFill(piece);
  for (int64_t run = 0; run < runs.count; ++run) next = runs.Copy(run, begin, end, next);
  if (axis > 0) LODE_RETURN_IF_ERROR(piece.SetLoD(tensor.lod()));
  return piece;
}

absl::StatusOr<Tensor> CutOuterSequences(const Tensor& tensor, int64_t begin, int64_t end) {
  LoD::Levels offsets(tensor.lod().levels());
  for (int level = 0; level < std::ssize(offsets); ++level) {
    const absl::Span<const int64_t> own = tensor.lod()[level].subspan(begin, end - begin + 1);
    for (const int64_t offset : own) offsets[level].push_back(offset - own.front());
    begin = own.front();
    end = own.back();
  }
  LODE_ASSIGN_OR_RETURN(LoD lod, LoD::FromOffsets(std::move(offsets)));
  LODE_ASSIGN_OR_RETURN(Tensor piece, CutPositions(tensor, 0, begin, end));
  LODE_RETURN_IF_ERROR(piece.SetLoD(std::move(lod)));
  return piece;
}

}  // namespace lode::internal
