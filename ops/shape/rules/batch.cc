// Where the examples of a batch go in the ops that reshape, join and slice tensors, and where the
// size of the batch goes in the arithmetic on shapes.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "framework/op/batch_rule.h"
#include "ops/shape/args.h"

namespace lode::kernels {
namespace {

constexpr int64_t kMaxCounts = 32;  // The bits of BatchLayout::counts.

// For the ops that keep their elements in order. Returns whether examples are left to follow.
bool FollowOrderedCounts(BatchCall& call) {
  BatchOperand& x = call.first();
  if (x.layout.counts != 0) call.FollowCounts(x, x.layout.counts);
  return x.has_examples();
}

// For expand and tile, whose entries are aligned with the last axes. `keeps` is the entry that
// leaves an axis as it is.
void FollowRepeats(BatchCall& call, const std::vector<SizeEntry>& entries, int64_t keeps) {
  BatchOperand& x = call.first();
  const int rank = call.output().rank();
  const int first_entry = rank - static_cast<int>(entries.size());
  const int first_own = rank - x.rank();
  const std::optional<int> counting = CountingEntry(entries);
  if (counting && x.Broadcasts(first_entry + *counting - first_own)) {
    call.output().layout.axis = first_entry + *counting;
    return;
  }
  const int axis = first_own + x.axis();
  const int entry = axis - first_entry;
  if (x.has_examples() && !entries.empty()) {
    const bool stays = std::ranges::none_of(entries, &SizeEntry::counts) &&
                       (entry < 0 || entries[entry].value == keeps);
    if (stays || (keeps < 0 && counting == entry)) return call.Follow(x, axis);
  }
  FollowNothing(call);
}

// Follows small tensors of integers that are put end to end.
bool FollowJoinedCounts(BatchCall& call) {
  const int64_t total = call.output().shape.numel();
  if (call.output().rank() > 2 || total > kMaxCounts || total != call.output().shape[0] ||
      std::ranges::any_of(call.list("X"), [](const BatchOperand& part) {
        return part.has_examples() || !part.shape.known();
      })) {
    return false;
  }
  int64_t position = 0;
  for (BatchOperand& part : call.list("X")) {
    if (position < kMaxCounts) call.FollowCounts(part, part.layout.counts << position);
    position += part.shape.numel();
  }
  return true;
}

void FollowJoin(BatchCall& call, int64_t given, bool stacks) {
  if (FollowJoinedCounts(call)) return;
  const absl::Span<BatchOperand> parts = call.list("X");
  const auto leader = std::ranges::find_if(parts, &BatchOperand::has_examples);
  const int axis = WrapAxis(given, call.output().rank());
  if (leader == parts.end() || (!stacks && axis == leader->axis())) return;
  const int out_axis = leader->axis() + (stacks && axis <= leader->axis() ? 1 : 0);
  if (!call.Follow({"X"}, leader->axis(), out_axis)) call.Mix(*leader, out_axis);
}

void FollowPieces(BatchCall& call, int64_t axis, bool keeps_axis) {
  BatchOperand& x = call.first();
  if (x.layout.counts == 0 || x.rank() != 1) return FollowReduction(call, {axis}, keeps_axis);
  const auto is_single = [](const BatchOperand& piece) { return piece.shape.numel() == 1; };
  if (!std::ranges::all_of(call.outputs[0], is_single)) return;
  x.followed = true;
  uint32_t counts = x.layout.counts;
  for (BatchOperand& piece : call.outputs[0])
    piece.layout.counts = std::exchange(counts, counts >> 1) & 1;
}

}  // namespace

void FollowShape(BatchCall& call) {
  BatchOperand& x = call.first();
  call.FollowCounts(x, x.has_examples() ? 1U << x.axis() : 0);
}

void FollowSize(BatchCall& call) { call.FollowCounts(call.first(), call.first().has_examples()); }

void FollowAssign(BatchCall& call) {
  if (FollowOrderedCounts(call)) call.Follow(call.first(), call.first().axis());
}

// The examples stay in order if the axes before theirs hold as many elements as they did, and if
// their own size is left open, copied or counted.
void FollowReshape(BatchCall& call) {
  BatchOperand& x = call.first();
  const std::vector<SizeEntry> entries =
      call.FollowSizes("shape", call.attrs_as<ReshapeAttrs>().shape);
  const std::optional<int> counting = CountingEntry(entries);
  if (!x.has_examples() || (!counting && std::ranges::any_of(entries, &SizeEntry::counts))) {
    FollowNothing(call);
    FollowOrderedCounts(call);
    return;
  }
  const auto is = [&](int axis, int64_t value) {
    return axis < std::ssize(entries) && entries[axis].value == value;
  };
  const bool copies = is(x.axis(), 0);
  const int open = std::ranges::find(entries, -1, &SizeEntry::value) - entries.begin();
  const int axis = copies ? x.axis() : counting.value_or(open);
  if (axis >= std::ssize(entries) || (copies && counting)) return;
  // How many rows a ragged example has is not the same for all.
  if (x.ragged && counting && open < std::ssize(entries)) return;
  int copied = 0;
  while (copied < std::min(axis, x.axis()) && is(copied, 0)) ++copied;
  const int64_t before = x.shape.Product(copied, x.axis());
  if (Known(before) && axis < call.output().rank() &&
      before == call.output().shape.Product(copied, axis)) {
    call.Follow(x, axis);
  }
}

void FollowSqueeze(BatchCall& call) {
  const BatchOperand& x = call.first();
  if (!FollowOrderedCounts(call) || !call.IsFixed("axes")) return;
  // With no axes listed, every axis of size 1 goes, and a part with one example would lose its own.
  std::vector<int64_t> dropped = call.attrs_as<SqueezeAttrs>().axes;
  if (dropped.empty() || HasAxis(dropped, x.axis(), x.rank())) return;
  if (x.rank() - call.output().rank() != std::ssize(dropped) && x.axis() > 0) return;
  call.Follow(call.first(), AxisAfterDropping(dropped, x.axis(), x.rank()));
}

void FollowUnsqueeze(BatchCall& call) {
  if (!FollowOrderedCounts(call) || !call.IsFixed("axes")) return;
  int axis = call.first().axis();
  int rank = call.first().rank();
  for (const int64_t added : call.attrs_as<UnsqueezeAttrs>().axes) {
    if (WrapAxis(added, ++rank) <= axis) ++axis;
  }
  call.Follow(call.first(), axis);
}

void FollowFlattenToMatrix(BatchCall& call) {
  BatchOperand& x = call.first();
  if (!FollowOrderedCounts(call)) return;
  const int64_t split = call.attrs_as<FlattenToMatrixAttrs>().axis;
  if (x.axis() == split || x.axis() == 0) call.Follow(x, x.axis() == split ? 1 : 0);
}

void FollowFlatten(BatchCall& call) {
  BatchOperand& x = call.first();
  if (!FollowOrderedCounts(call)) return;
  const int start = WrapAxis(call.attrs_as<FlattenAttrs>().start_axis, x.rank());
  const int stop = WrapAxis(call.attrs_as<FlattenAttrs>().stop_axis, x.rank());
  if (x.axis() <= start) call.Follow(x, x.axis());
  if (x.axis() > stop) call.Follow(x, x.axis() - (stop - start));
}

void FollowTranspose(BatchCall& call) {
  BatchOperand& x = call.first();
  const std::vector<int64_t>& order = call.attrs_as<TransposeAttrs>().axis;
  for (int axis = 0; axis < std::ssize(order); ++axis) {
    if (WrapAxis(order[axis], x.rank()) == x.axis()) call.Follow(x, axis);
  }
}

void FollowExpand(BatchCall& call) {
  FollowRepeats(call, call.FollowSizes("shape", call.attrs_as<ExpandAttrs>().shape), /*keeps=*/-1);
}

void FollowTile(BatchCall& call) {
  const std::vector<int64_t>& times = call.attrs_as<TileAttrs>().repeat_times;
  FollowRepeats(call, call.FollowSizes("repeat_times", times), /*keeps=*/1);
}

void FollowExpandAs(BatchCall& call) {
  if (call.input("Y") != nullptr) FollowElements(call);
}

void FollowFlip(BatchCall& call) {
  if (call.IsFixed("axis")) FollowAcross(call, call.attrs_as<FlipAttrs>().axis);
}

void FollowRoll(BatchCall& call) {
  const std::vector<int64_t>& axes = call.attrs_as<RollAttrs>().axis;
  axes.empty() ? call.Mix(call.first(), call.first().axis()) : FollowAcross(call, axes);
}

void FollowRepeatInterleave(BatchCall& call) {
  BatchOperand& x = call.first();
  const bool of_examples =
      WrapAxis(call.attrs_as<RepeatInterleaveAttrs>().dim, x.rank()) == x.axis();
  of_examples ? void(call.Follow({"X", "RepeatsTensor"}, x.axis(), x.axis()))
              : call.Follow(x, x.axis());
}

void FollowPadding(BatchCall& call) {
  const auto& attrs = call.attrs_as<PaddingAttrs>();
  if (attrs.kind != PaddingKind::kPad) return FollowRows(call);
  BatchOperand& x = call.first();
  const int before = 2 * x.axis();
  if (x.has_examples() && before + 1 < std::ssize(attrs.paddings) && attrs.paddings[before] == 0 &&
      attrs.paddings[before + 1] == 0) {
    call.Follow(x, x.axis());
  }
}

void FollowConcat(BatchCall& call) {
  if (call.IsFixed("axis")) FollowJoin(call, call.attrs_as<ConcatAttrs>().axis, /*stacks=*/false);
}

void FollowStack(BatchCall& call) {
  FollowJoin(call, call.attrs_as<StackAttrs>().axis, /*stacks=*/true);
}

void FollowSplit(BatchCall& call) {
  if (call.IsFixed("axis"))
    FollowPieces(call, call.attrs_as<SplitAttrs>().axis, /*keeps_axis=*/true);
}

void FollowUnstack(BatchCall& call) {
  FollowPieces(call, call.attrs_as<UnstackAttrs>().axis, /*keeps_axis=*/false);
}

void FollowSlice(BatchCall& call) {
  const auto& attrs = call.attrs_as<SlicingAttrs>();
  BatchOperand& x = call.first();
  if (x.has_examples() && !HasAxis(attrs.axes, x.axis(), x.rank())) {
    return call.Follow(x, AxisAfterDropping(attrs.decrease_axis, x.axis(), x.rank()));
  }
  const int64_t count = call.output().shape.numel();
  if (x.layout.counts == 0 || x.rank() != 1 || attrs.kind != SlicingKind::kSlice ||
      !call.IsFixed("starts") || attrs.starts.size() != 1 || !Known(count) || count >= kMaxCounts) {
    return;
  }
  const int64_t start = attrs.starts[0] + (attrs.starts[0] < 0 ? x.shape[0] : 0);
  const uint64_t rest = uint64_t{x.layout.counts} >> std::clamp<int64_t>(start, 0, kMaxCounts);
  call.FollowCounts(x, rest & ((1U << count) - 1));
}

void FollowSetValue(BatchCall& call) {
  const auto& attrs = call.attrs_as<SetValueAttrs>();
  BatchOperand& x = call.first();
  BatchOperand* value = call.input("ValueTensor");
  if (!HasAxis(attrs.axes, x.axis(), x.rank())) {
    if ((value != nullptr ? value->shape : Shape(attrs.shape)).numel() == 1)
      return call.Follow(x, x.axis());
    const bool has_all_axes = value != nullptr && attrs.none_axes.empty() &&
                              value->rank() == x.rank() - std::ssize(attrs.decrease_axes);
    if (has_all_axes && call.Follow({"Input", "ValueTensor"}, 0, 0)) return;
  }
  call.Mix(x, x.axis());
}

}  // namespace lode::kernels
