#include <cstring>

#include "ops/indexing/args.h"
#include "ops/indexing/kernels/corner.h"
#include "ops/indexing/kernels/gather_map.h"
#include "ops/shape/kernels/broadcast_bytes.h"
#include "ops/shape/kernels/copier.h"

namespace lode::kernels {
namespace {

absl::Status CheckCombinable(DType dtype) {
  LODE_REQUIRE(dtype == DType::kFloat32 || dtype == DType::kFloat64 || dtype == DType::kInt32 ||
                   dtype == DType::kInt64,
               dtype, " elements can be assigned, but not combined; cast them first");
  return absl::OkStatus();
}

// Starts `out` as a copy of `x`, and returns the bytes of `updates`. An op that runs in place may
// have been given the same tensor as its index or its updates, which are then set aside.
const void* BeginScatter(const Operand& x, const Operand& updates, GatherMap& map, Operand& out,
                         Scratch& scratch) {
  const auto kept = [&](const void* data, size_t bytes) -> const void* {
    const bool shared = data == out.data && bytes > 0;
    return shared ? std::memcpy(scratch.Take<std::byte>(bytes), data, bytes) : data;
  };
  HostCopier().CopyUnlessInPlace(out, x).IgnoreError();  // The host's never fails.
  map.index = kept(map.index, map.index_count * map.index_size);
  return kept(updates.data, updates.byte_size());
}

// The int64 index that gather_nd would take for what index_put's indices pick.
absl::StatusOr<Operand> CoordinatesOf(InputList indices, Scratch& scratch) {
  // A mask stands for one list of positions for each of its axes.
  Operand lists[Shape::kMaxRank];
  const Operand* pointers[Shape::kMaxRank];
  int64_t steps[Shape::kMaxRank];
  int depth = 0;
  for (const Operand* index : indices) {
    const bool is_mask = index->dtype == DType::kBool;
    const int axes = is_mask ? index->rank() : 1;
    int64_t* found = scratch.Take<int64_t>(index->numel() * axes);
    const Shape shape = is_mask ? Shape{ListNonzero(*index, found)} : index->shape;
    for (int64_t i = 0; !is_mask && i < index->numel(); ++i) found[i] = index->IndexAt(i);
    for (int axis = 0; axis < axes; ++axis, ++depth) {
      lists[depth] = {.dtype = DType::kInt64, .shape = shape, .data = found + axis};
      pointers[depth] = &lists[depth];
      steps[depth] = axes;
    }
  }
  LODE_ASSIGN_OR_RETURN(const Shape map, BroadcastTogether(absl::MakeSpan(pointers, depth)));
  Operand coordinates = {.dtype = DType::kInt64, .shape = Shape(map).Append(depth)};
  LODE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(DType::kInt64, coordinates.shape));
  coordinates.data = scratch.Take<std::byte>(bytes);
  for (int i = 0; i < depth; ++i) {
    StridedView column = StridedView(coordinates).Narrowed(map.rank(), i, 1);
    --column.rank;
    StridedView list(lists[i]);
    list.strides[0] *= steps[i];
    LODE_RETURN_IF_ERROR(HostCopier().Copy(column, list.BroadcastTo(column)));
  }
  return coordinates;
}

// Where to write the gradient of `input`, even if it is not wanted.
Operand GradientOrScratch(const Operand* gradient, const Operand& input, Scratch& scratch) {
  void* data = gradient != nullptr ? gradient->data : scratch.Take<std::byte>(input.byte_size());
  return {.dtype = input.dtype, .shape = input.shape, .data = data};
}

// The gradient of the tensor that was scattered into, starting as that of the result.
Operand BeginScatterBackward(const Operand& d_out, const Operand* d_x, Scratch& scratch) {
  Operand gradient = GradientOrScratch(d_x, d_out, scratch);
  HostCopier().CopyUnlessInPlace(gradient, d_out).IgnoreError();
  return gradient;
}

}  // namespace

absl::Status Infer(const ScatterArgs& op) {
  LODE_ASSIGN_OR_RETURN(Shape rows, GatheredAlong(op.x.shape, op.ids.shape, 0));
  // Paddle ignores surplus rows of updates.
  if (op.ids.rank() > 0 && op.updates.rank() > 0 && op.updates.rows() > rows[0]) {
    rows[0] = op.updates.rows();
  }
  if (!op.attrs.overwrite) LODE_RETURN_IF_ERROR(CheckCombinable(op.x.dtype));
  op.out.ShapeLike(op.x);
  return CheckShape("Updates", op.updates, rows);
}

absl::Status RunCpu(const ScatterArgs& op) {
  GatherMap map = GatherMap::AlongAxis(op.x.shape, op.ids, 0);
  const void* updates = BeginScatter(op.x, op.updates, map, op.out, op.scratch);
  if (op.attrs.overwrite) return ScatterByMap(map, updates, ScatterRule::kAssign, op.out);
  const size_t bytes = op.updates.byte_size();
  const void* zeros = std::memset(op.scratch.Take<std::byte>(bytes + 1), 0, bytes);
  LODE_RETURN_IF_ERROR(ScatterByMap(map, zeros, ScatterRule::kAssign, op.out));
  return ScatterByMap(map, updates, ScatterRule::kAdd, op.out);
}

absl::Status RunCpu(const ScatterBackwardArgs& op) {
  const GatherMap map = GatherMap::AlongAxis(op.x.shape, op.ids, 0);
  Operand d_x = BeginScatterBackward(op.d_out, op.d_x, op.scratch);
  Operand d_updates = GradientOrScratch(op.d_updates, op.updates, op.scratch);
  LODE_RETURN_IF_ERROR(HostCopier().Zero(StridedView(d_updates)));  // For surplus rows.
  LODE_RETURN_IF_ERROR(ScatterByMapBackward(map, nullptr, ScatterRule::kAssign, op.x, d_x,
                                            d_updates.data, op.scratch));
  return op.attrs.overwrite ? absl::OkStatus() : GatherByMap(map, op.d_out, d_updates);
}

absl::Status Infer(const ScatterNdAddArgs& op) {
  op.out.ShapeLike(op.x);
  if (op.index.rank() > 0 && !Known(op.index.shape.back())) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const Shape slices, GatheredByCoordinates(op.x.shape, op.index.shape));
  return CheckShape("Updates", op.updates, slices);
}

absl::Status RunCpu(const ScatterNdAddArgs& op) {
  GatherMap map = GatherMap::LeadingCoordinates(op.x.shape, op.index);
  const void* updates = BeginScatter(op.x, op.updates, map, op.out, op.scratch);
  return ScatterByMap(map, updates, ScatterRule::kAdd, op.out);
}

absl::Status Infer(const PutAlongAxisArgs& op) {
  LODE_RETURN_IF_ERROR(CheckElementIndex(op.input.shape, op.index.shape, op.attrs.axis));
  if (op.attrs.reduce != ScatterRule::kAssign)
    LODE_RETURN_IF_ERROR(CheckCombinable(op.input.dtype));
  op.result.ShapeLike(op.input);
  bool covers = op.value.rank() == op.index.rank();
  for (int axis = 0; covers && axis < op.index.rank(); ++axis)
    covers = !Known(op.value.shape[axis]) || op.value.shape[axis] >= op.index.shape[axis];
  LODE_REQUIRE(covers, "input Value has shape ", op.value.shape, ", but must have shape ",
               op.index.shape, " or a larger one");
  return absl::OkStatus();
}

absl::Status RunCpu(const PutAlongAxisArgs& op) {
  GatherMap map = GatherMap::ElementsAlongAxis(op.input.shape, op.index,
                                               WrapAxis(op.attrs.axis, op.input.rank()));
  Corner value(op.value, op.index.shape, op.scratch);
  LODE_RETURN_IF_ERROR(value.Read(HostCopier()));
  const void* values = BeginScatter(op.input, value.dense(), map, op.result, op.scratch);
  return ScatterByMap(map, values, op.attrs.reduce, op.result);
}

absl::Status RunCpu(const PutAlongAxisBackwardArgs& op) {
  const GatherMap map = GatherMap::ElementsAlongAxis(op.input.shape, op.index,
                                                     WrapAxis(op.attrs.axis, op.input.rank()));
  Operand d_input = BeginScatterBackward(op.d_result, op.d_input, op.scratch);
  const Operand whole_gradient = GradientOrScratch(op.d_value, op.value, op.scratch);
  Corner value(op.value, op.index.shape, op.scratch);
  Corner d_value(whole_gradient, op.index.shape, op.scratch);
  LODE_RETURN_IF_ERROR(value.Read(HostCopier()));
  LODE_RETURN_IF_ERROR(ScatterByMapBackward(map, value.dense().data, op.attrs.reduce, op.input,
                                            d_input, d_value.dense().data, op.scratch));
  return d_value.Write(HostCopier());
}

absl::Status Infer(const IndexAddArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Shape added,
                        GatheredAlong(op.x.shape, op.index.shape, op.attrs.axis));
  op.out.ShapeLike(op.x);
  return CheckShape("AddValue", op.add_value, added);
}

absl::Status RunCpu(const IndexAddArgs& op) {
  GatherMap map = GatherMap::AlongAxis(op.x.shape, op.index, WrapAxis(op.attrs.axis, op.x.rank()));
  const void* values = BeginScatter(op.x, op.add_value, map, op.out, op.scratch);
  return ScatterByMap(map, values, ScatterRule::kAdd, op.out);
}

absl::Status Infer(const IndexPutArgs& op) {
  int axis = 0;
  for (const Operand* index : op.indices) {
    const bool is_mask = index->dtype == DType::kBool;
    const int end = axis + (is_mask ? index->rank() : 1);
    LODE_REQUIRE(end <= op.x.rank(), "the indices are for more axes than shape ", op.x.shape,
                 " has");
    LODE_REQUIRE(!is_mask || (end > axis && Compatible(index->shape, op.x.shape.Slice(axis, end))),
                 "a mask has shape ", index->shape, ", but must match shape ", op.x.shape,
                 " on one axis or more, from axis ", axis);
    axis = end;
  }
  op.out.ShapeLike(op.x);
  return op.attrs.accumulate ? CheckCombinable(op.x.dtype) : absl::OkStatus();
}

absl::Status RunCpu(const IndexPutArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Operand coordinates, CoordinatesOf(op.indices, op.scratch));
  Operand values = {.dtype = op.x.dtype};
  LODE_ASSIGN_OR_RETURN(values.shape, GatheredByCoordinates(op.x.shape, coordinates.shape));
  LODE_ASSIGN_OR_RETURN(const std::byte* spread,
                        BroadcastBytes(op.value, values.shape, op.scratch));
  values.data = const_cast<std::byte*>(spread);
  GatherMap map = GatherMap::LeadingCoordinates(op.x.shape, coordinates);
  const void* kept = BeginScatter(op.x, values, map, op.out, op.scratch);
  return ScatterByMap(map, kept, op.attrs.accumulate ? ScatterRule::kAdd : ScatterRule::kAssign,
                      op.out);
}

absl::Status RunCpu(const IndexPutBackwardArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Operand coordinates, CoordinatesOf(op.indices, op.scratch));
  LODE_ASSIGN_OR_RETURN(const Shape picked, GatheredByCoordinates(op.x.shape, coordinates.shape));
  LODE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(op.x.dtype, picked));
  void* d_picked = op.scratch.Take<std::byte>(bytes);
  Operand d_x = BeginScatterBackward(op.d_out, op.d_x, op.scratch);
  LODE_RETURN_IF_ERROR(
      ScatterByMapBackward(GatherMap::LeadingCoordinates(op.x.shape, coordinates), nullptr,
                           op.attrs.accumulate ? ScatterRule::kAdd : ScatterRule::kAssign, op.x,
                           d_x, d_picked, op.scratch));
  return op.d_value == nullptr ? absl::OkStatus() : SumOverBroadcast(d_picked, picked, *op.d_value);
}

}  // namespace lode::kernels
