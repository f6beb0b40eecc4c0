#include <cstring>

#include "ops/indexing/kernels/gather_map.h"

namespace lode::kernels {

absl::StatusOr<Shape> GatheredAlong(const Shape& x, const Shape& index, int64_t axis_entry) {
  LODE_REQUIRE(x.rank() > 0, "a 0-d tensor has no axis to index");
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(axis_entry, x.rank()));
  LODE_REQUIRE(index.rank() < 2 || (index.rank() == 2 && Compatible(index[1], 1)),
               "the index has shape ", index, ", but must be a number, a list or a column");
  Shape gathered = x.Slice(0, axis);
  if (index.rank() > 0) gathered.Append(index[0]);
  return gathered.Append(x.dims().subspan(axis + 1));
}

absl::StatusOr<Shape> GatheredByCoordinates(const Shape& x, const Shape& index) {
  LODE_REQUIRE(index.rank() > 0 && index.back() <= x.rank(), "Index has shape ", index,
               ", but its last size must be at most the rank of X's shape, ", x);
  if (!Known(index.back())) {
    return Error(absl::StatusCode::kFailedPrecondition, "Index has shape ", index,
                 ", but its last size must be known, as the result's rank depends on it");
  }
  const Shape slices = index.Slice(0, index.rank() - 1).Append(x.dims().subspan(index.back()));
  LODE_REQUIRE(!slices.too_deep(), "an index of shape ", index, " into shape ", x,
               " map a tensor of more than ", Shape::kMaxRank, " dimensions");
  return slices;
}

absl::Status CheckElementIndex(const Shape& input, const Shape& index, int64_t axis_entry) {
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(axis_entry, input.rank()));
  bool fits = index.rank() == input.rank() && input.rank() > 0;
  for (int i = 0; fits && i < input.rank(); ++i) {
    fits = i == axis || !Known(input[i]) || index[i] <= input[i];
  }
  LODE_REQUIRE(fits, "Index has shape ", index, ", but must have the rank of ", input,
               " (at least 1) and be no larger, except on axis ", axis);
  return absl::OkStatus();
}

absl::Status Infer(const AxisGatherArgs& op) {
  LODE_ASSIGN_OR_RETURN(op.out.shape, GatheredAlong(op.x.shape, op.index.shape, op.attrs.axis));
  if (WrapAxis(op.attrs.axis, op.x.rank()) != 0) op.out.lod = op.x.lod;
  return absl::OkStatus();
}

GatherMap GatherMapOf(const AxisGatherArgs& op) {
  return GatherMap::AlongAxis(op.x.shape, op.index, WrapAxis(op.attrs.axis, op.x.rank()));
}

absl::Status RunCpu(const AxisGatherArgs& op) { return GatherByMap(GatherMapOf(op), op.x, op.out); }

absl::Status RunCpu(const AxisGatherBackwardArgs& op) {
  const int axis = WrapAxis(op.attrs.axis, op.x.rank());
  return GatherByMapBackward(GatherMap::AlongAxis(op.x.shape, op.index, axis), op.d_out, op.d_x);
}

absl::Status Infer(const GatherNdArgs& op) {
  LODE_ASSIGN_OR_RETURN(op.out.shape, GatheredByCoordinates(op.x.shape, op.index.shape));
  return absl::OkStatus();
}

GatherMap GatherMapOf(const GatherNdArgs& op) {
  return GatherMap::LeadingCoordinates(op.x.shape, op.index);
}

absl::Status RunCpu(const GatherNdArgs& op) { return GatherByMap(GatherMapOf(op), op.x, op.out); }

absl::Status RunCpu(const GatherNdBackwardArgs& op) {
  return GatherByMapBackward(GatherMap::LeadingCoordinates(op.x.shape, op.index), op.d_out, op.d_x);
}

absl::Status Infer(const TakeAlongAxisArgs& op) {
  op.result.shape = op.index.shape;
  return CheckElementIndex(op.input.shape, op.index.shape, op.attrs.axis);
}

GatherMap GatherMapOf(const TakeAlongAxisArgs& op) {
  return GatherMap::ElementsAlongAxis(op.input.shape, op.index,
                                      WrapAxis(op.attrs.axis, op.input.rank()));
}

absl::Status RunCpu(const TakeAlongAxisArgs& op) {
  return GatherByMap(GatherMapOf(op), op.input, op.result);
}

absl::Status RunCpu(const TakeAlongAxisBackwardArgs& op) {
  const int axis = WrapAxis(op.attrs.axis, op.input.rank());
  return GatherByMapBackward(GatherMap::ElementsAlongAxis(op.input.shape, op.index, axis),
                             op.d_result, op.d_input);
}

absl::Status Infer(const GatherTreeArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("Ids", op.ids, 3));
  op.out.shape = op.ids.shape;
  return CheckShape("Parents", op.parents, op.ids.shape);
}

absl::Status RunCpu(const GatherTreeArgs& op) {
  const int64_t beams = op.ids.shape[2];
  const int64_t step_size = op.ids.row_size();
  const size_t size = SizeOf(op.ids.dtype);
  for (int64_t column = 0; column < step_size && op.ids.rows() > 0; ++column) {
    const int64_t first_beam = column - column % beams;
    int64_t beam = column % beams;
    for (int64_t step = op.ids.rows() - 1; step >= 0; --step) {
      const int64_t source = step * step_size + first_beam + beam;
      std::memcpy(op.out.as<std::byte>() + (step * step_size + column) * size,
                  op.ids.as<std::byte>() + source * size, size);
      beam = op.parents.IndexAt(source);
      if (step > 0 && (beam < 0 || beam >= beams)) return DescribeBadPick(beam, source, beams);
    }
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
