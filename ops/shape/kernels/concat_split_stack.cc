#include <algorithm>

#include "framework/device/memory_use.h"
#include "ops/shape/args.h"
#include "ops/shape/kernels/copier.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {
namespace {

// Before Paddle 2.5 there were no 0-d tensors, so programs of that time mix them with shape [1].
Shape AtLeastVector(const Shape& shape) { return shape.rank() == 0 ? Shape{1} : shape; }

// Offsets are not counted as a run's memory, and empty sequences can be doubled at no other cost.
absl::Status CheckRoomForOffsets(InputList parts, const Operand& out) {
  constexpr int64_t kMaxEmptySequences = 1 << 22;
  LODE_RETURN_IF_ERROR(ByteSize(out.dtype, out.shape).status());
  for (int level = 0; level < out.lod.levels(); ++level) {
    int64_t sequences = 0;
    for (const Operand* part : parts) sequences += std::ssize(part->lod[level]) - 1;
    LODE_REQUIRE(sequences - out.numel() <= kMaxEmptySequences, "the result would have more than ",
                 kMaxEmptySequences, " empty sequences; use a smaller batch");
    LODE_RETURN_IF_ERROR(internal::CheckBudget(sequences * sizeof(int64_t)));
  }
  return absl::OkStatus();
}

// Gives `out`, which has its shape, the sequences of all the parts, if they are nested alike.
absl::Status JoinSequences(InputList parts, Operand& out) {
  const int levels = parts[0]->lod.levels();
  bool known = true;
  for (const Operand* part : parts) {
    if (levels == 0 || part->lod.levels() != levels) return absl::OkStatus();
    known &= part->lod.known();
  }
  out.lod = LoD::Unknown(levels);
  if (!known || !out.shape.known()) return absl::OkStatus();
  LODE_RETURN_IF_ERROR(CheckRoomForOffsets(parts, out));
  const absl::Span<std::vector<int64_t>> joined = out.NewLoD(levels);
  for (int level = 0; level < levels; ++level) {
    for (const Operand* part : parts) {
      const int64_t base = joined[level].back();
      for (const int64_t end : part->lod[level].subspan(1)) joined[level].push_back(base + end);
    }
  }
  return absl::OkStatus();
}

absl::Status SetSectionSizes(const SplitArgs& op, int axis) {
  const std::vector<int64_t>& sections = op.attrs.sections;
  const int64_t size = op.x.shape[axis];
  LODE_REQUIRE(sections.size() == op.out.size(), "sections is ", Entries{sections},
               ", but there are ", op.out.size(), " outputs");
  Operand* open = nullptr;
  int64_t taken = 0;
  for (size_t i = 0; i < sections.size(); ++i) {
    const int64_t section = sections[i];
    LODE_REQUIRE(section >= 0 || section == kUnknownEntry || (section == -1 && open == nullptr),
                 "sections is ", Entries{sections}, ", but may hold only sizes and one -1");
    op.out[i]->shape[axis] = SizeOfEntry(section);
    if (section == -1) open = op.out[i];
    if (section != -1) taken = AddSizes(taken, SizeOfEntry(section));
  }
  if (!Known(size) || !Known(taken)) return absl::OkStatus();
  LODE_REQUIRE(open != nullptr ? taken <= size : taken == size, "sections ", Entries{sections},
               " do not add up to the ", size, " positions on axis ", axis, " of shape ",
               op.x.shape);
  if (open != nullptr) open->shape[axis] = size - taken;
  return absl::OkStatus();
}

absl::Status InterleaveAlong(int64_t axis, Copier::Direction direction, InputList parts,
                             const Operand& whole, Copier& copier) {
  return copier.Interleave(direction, parts, whole,
                           whole.shape.Product(0, WrapAxis(axis, whole.rank())));
}

}  // namespace

absl::Status Infer(const ConcatArgs& op) {
  Shape joined = AtLeastVector(op.x[0]->shape);
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(op.attrs.axis, joined.rank()));
  for (size_t i = 1; i < op.x.size(); ++i) {
    const Shape& shape = op.x[i]->shape;
    bool fits = std::max(shape.rank(), 1) == joined.rank();
    for (int other = 0; fits && other < shape.rank(); ++other) {
      if (other == axis) continue;
      fits = Compatible(shape[other], joined[other]);
      joined[other] = std::max(joined[other], shape[other]);
    }
    LODE_REQUIRE(fits, "input ", i, " has shape ", shape, " and input 0 has ", op.x[0]->shape,
                 ", but they may differ only on axis ", axis);
    joined[axis] = AddSizes(joined[axis], shape.rank() == 0 ? 1 : shape[axis]);
  }
  op.out.shape = joined;
  if (axis == 0) return JoinSequences(op.x, op.out);
  op.out.lod = op.x[0]->lod;
  return absl::OkStatus();
}

absl::Status RunCopies(const ConcatArgs& op, Copier& copier) {
  // A loop that appends to a value has the first input in its place already.
  if (const Operand& first = *op.x[0]; first.data == op.out.data && first.numel() > 0) {
    const Operand rest = {.dtype = op.out.dtype,
                          .shape = {op.out.numel() - first.numel()},
                          .data = op.out.as<std::byte>() + first.byte_size()};
    return rest.numel() == 0
               ? absl::OkStatus()
               : copier.Interleave(Copier::Direction::kJoin, op.x.subspan(1), rest, /*rows=*/1);
  }
  return InterleaveAlong(op.attrs.axis, Copier::Direction::kJoin, op.x, op.out, copier);
}

absl::Status Infer(const SplitArgs& op) {
  LODE_REQUIRE(op.x.rank() > 0, "a 0-d tensor cannot be split");
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(op.attrs.axis, op.x.rank()));
  for (Operand* out : op.out) {
    out->shape = op.x.shape;
    if (axis != 0) out->lod = op.x.lod;
  }
  if (!op.attrs.sections.empty()) return SetSectionSizes(op, axis);
  const int64_t parts = std::ssize(op.out);
  const int64_t size = op.x.shape[axis];
  LODE_REQUIRE(op.attrs.num == 0 || op.attrs.num == parts, "num is ", op.attrs.num,
               ", but there are ", parts, " outputs");
  if (!Known(size)) return absl::OkStatus();
  LODE_REQUIRE(size % parts == 0, "axis ", axis, " of shape ", op.x.shape, " does not divide into ",
               parts, " equal parts; give `sections`");
  for (Operand* out : op.out) out->shape[axis] = size / parts;
  return absl::OkStatus();
}

absl::Status RunCopies(const SplitArgs& op, Copier& copier) {
  return InterleaveAlong(op.attrs.axis, Copier::Direction::kSplit, op.out, op.x, copier);
}

absl::Status Infer(const StackArgs& op) {
  Shape common = op.x[0]->shape;
  for (size_t i = 1; i < op.x.size(); ++i) {
    const Shape& shape = op.x[i]->shape;
    if (shape.rank() == 0 && common.rank() == 0) continue;
    LODE_REQUIRE(Compatible(AtLeastVector(shape), AtLeastVector(common)), "input ", i,
                 " has shape ", shape, ", but must have that of input 0, ", op.x[0]->shape);
    common = BestKnown(AtLeastVector(common), AtLeastVector(shape));
  }
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(op.attrs.axis, common.rank() + 1));
  op.y.shape = common.Slice(0, axis).Append(std::ssize(op.x)).Append(common.dims().subspan(axis));
  if (axis != 0) op.y.lod = op.x[0]->lod;
  return absl::OkStatus();
}

absl::Status RunCopies(const StackArgs& op, Copier& copier) {
  return InterleaveAlong(op.attrs.axis, Copier::Direction::kJoin, op.x, op.y, copier);
}

absl::Status Infer(const UnstackArgs& op) {
  LODE_REQUIRE(op.x.rank() > 0, "a 0-d tensor cannot be unstacked");
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(op.attrs.axis, op.x.rank()));
  LODE_REQUIRE(Compatible(op.x.shape[axis], std::ssize(op.y)), "there are ", op.y.size(),
               " outputs, but axis ", axis, " of shape ", op.x.shape, " has another size");
  for (Operand* y : op.y) {
    y->shape = op.x.shape.Slice(0, axis).Append(op.x.shape.dims().subspan(axis + 1));
  }
  return absl::OkStatus();
}

absl::Status RunCopies(const UnstackArgs& op, Copier& copier) {
  return InterleaveAlong(op.attrs.axis, Copier::Direction::kSplit, op.y, op.x, copier);
}

}  // namespace lode::kernels
