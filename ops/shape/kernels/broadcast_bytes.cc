#include "ops/shape/kernels/broadcast_bytes.h"

#include <algorithm>

#include "framework/op/convert.h"
#include "ops/elementwise/kernels/broadcast.h"
#include "ops/shape/kernels/copier.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {

absl::StatusOr<Shape> BroadcastTogether(InputList inputs) {
  Shape all;
  for (const Operand* input : inputs) {
    LODE_RETURN_IF_ERROR(InferBroadcast(Shape(all), input->shape, /*axis=*/-1, all));
  }
  if (all.known()) LODE_RETURN_IF_ERROR(ByteSize(DType::kInt8, all).status());
  return all;
}

absl::StatusOr<const std::byte*> BroadcastBytes(const Operand& input, const Shape& shape,
                                                Scratch& scratch) {
  if (input.shape == shape) return input.as<std::byte>();
  LODE_RETURN_IF_ERROR(CheckBroadcastsTo(input.shape, shape.dims()));
  LODE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(input.dtype, shape));
  const StridedView view(scratch.Take<std::byte>(bytes), input.dtype, shape);
  LODE_RETURN_IF_ERROR(HostCopier().Copy(view, StridedView(input).BroadcastTo(view)));
  return view.data;
}

absl::Status SumOverBroadcast(void* spread, const Shape& shape, Operand& sums) {
  LODE_RETURN_IF_ERROR(CheckBroadcastsTo(sums.shape, shape.dims()));
  LODE_RETURN_IF_ERROR(HostCopier().Zero(StridedView(sums)));
  const StridedView terms(spread, sums.dtype, shape);
  return HostCopier().Add(StridedView(sums).BroadcastTo(terms), terms);
}

int64_t ListNonzero(const Operand& condition, int64_t* rows) {
  const Shape& shape = condition.shape;
  const int rank = shape.rank();
  int64_t coordinates[Shape::kMaxRank] = {};
  int64_t found = 0;
  for (int64_t i = 0, count = shape.numel(); i < count; ++i) {
    if (ElementAs<bool>(condition, i)) {
      std::copy_n(coordinates, rank, rows + rank * found++);
    }
    for (int axis = rank - 1; axis >= 0 && ++coordinates[axis] == shape[axis]; --axis) {
      coordinates[axis] = 0;
    }
  }
  return found;
}

}  // namespace lode::kernels
