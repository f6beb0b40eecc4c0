#include "framework/op/batch_rule.h"

#include <algorithm>

#include "framework/base/check.h"
#include "framework/op/kernel.h"

namespace lode {
namespace {

void PutExamples(BatchCall& call, int axis) {
  for (size_t slot = 0; slot < call.outputs.size(); ++slot) {
    if (call.def.outputs[slot].updates >= 0) continue;
    for (BatchOperand& output : call.outputs[slot]) output.layout.axis = axis;
  }
}

// The last slot that gives the attribute and is not empty, or -1.
int SlotGiving(const BatchCall& call, std::string_view attr) {
  for (int slot = static_cast<int>(call.inputs.size()) - 1; slot >= 0; --slot) {
    const int given = call.def.inputs[slot].attr;
    if (given >= 0 && call.def.attrs[given].name == attr && !call.inputs[slot].empty()) return slot;
  }
  return -1;
}

}  // namespace

bool BatchCall::IsFixed(std::string_view attr) const { return SlotGiving(*this, attr) < 0; }

std::vector<SizeEntry> BatchCall::FollowSizes(std::string_view attr,
                                              const std::vector<int64_t>& fixed) {
  std::vector<SizeEntry> entries;
  const int slot = SlotGiving(*this, attr);
  if (slot < 0) {
    for (const int64_t value : fixed) entries.push_back({value});
    return entries;
  }
  for (BatchOperand& source : inputs[slot]) {
    const int64_t count = source.shape.numel();
    if (!Known(count) || count > Shape::kMaxRank) return {};
    source.followed = !source.has_examples();
    for (int i = 0; i < count; ++i) {
      entries.push_back({source.constant, ((source.layout.counts >> i) & 1) != 0});
    }
  }
  return entries;
}

absl::Span<BatchOperand> BatchCall::list(std::string_view slot) {
  const int index = def.InputIndex(slot);
  LODE_CHECK(index >= 0, def.type, " has no input ", slot);
  return absl::MakeSpan(inputs[index]);
}

BatchOperand* BatchCall::input(std::string_view slot) {
  return list(slot).empty() ? nullptr : list(slot).data();
}

void BatchCall::Follow(BatchOperand& from, int out_axis) {
  if (!from.has_examples()) return;
  from.followed = true;
  PutExamples(*this, out_axis);
}

bool BatchCall::Follow(std::initializer_list<std::string_view> slots, int axis, int out_axis) {
  const auto fits = [&](const BatchOperand& operand) { return operand.axis() == axis; };
  for (const std::string_view slot : slots) {
    if (axis == kNoAxis || !std::ranges::all_of(list(slot), fits)) return false;
  }
  for (const std::string_view slot : slots) {
    for (BatchOperand& operand : list(slot)) Follow(operand, out_axis);
  }
  return true;
}

void BatchCall::FollowCounts(BatchOperand& from, uint32_t counts) {
  from.followed = true;
  output().layout.counts |= counts;
}

void BatchCall::Mix(const BatchOperand& from, int out_axis) {
  if (!from.has_examples()) return;
  mixing = Mixing::kOther;
  sized_like = &from;
  PutExamples(*this, out_axis);
}

namespace kernels {

void FollowElements(BatchCall& call) {
  FollowBroadcast(call, [](const BatchCall& op, const BatchOperand& input) {
    return op.outputs[0][0].rank() - input.rank();
  });
}

void FollowBroadcast(BatchCall& call, int (*start_of)(const BatchCall&, const BatchOperand&)) {
  std::vector<BatchOperand*> operands;
  for (size_t slot = 0; slot < call.inputs.size(); ++slot) {
    if (call.def.inputs[slot].host) continue;
    for (BatchOperand& operand : call.inputs[slot]) operands.push_back(&operand);
  }
  const auto leader = std::ranges::find_if(operands, &BatchOperand::has_examples);
  if (leader == operands.end()) return;
  const int axis = start_of(call, **leader) + (*leader)->axis();
  for (const BatchOperand* operand : operands) {
    const int own = axis - start_of(call, *operand);
    const bool agrees = operand->has_examples() ? operand->axis() == own : operand->Broadcasts(own);
    if (!agrees) return call.Mix(**leader, axis);
  }
  for (BatchOperand* operand : operands) call.Follow(*operand, axis);
}

void FollowRows(BatchCall& call) { FollowLeadingAxes(call, 1); }

void FollowLeadingAxes(BatchCall& call, int axes) {
  std::vector<BatchOperand*> operands;
  for (size_t slot = 0; slot < call.inputs.size(); ++slot) {
    if (!call.def.inputs[slot].rows) continue;
    for (BatchOperand& operand : call.inputs[slot]) operands.push_back(&operand);
  }
  const auto agrees = [&](const BatchOperand* operand) {
    return operand->axis() == operands[0]->axis() && operand->axis() < axes;
  };
  if (!std::ranges::all_of(operands, agrees)) return;
  for (BatchOperand* operand : operands) call.Follow(*operand, operand->axis());
}

void FollowAcross(BatchCall& call, absl::Span<const int64_t> axes) {
  BatchOperand& x = call.first();
  HasAxis(axes, x.axis(), x.rank()) ? call.Mix(x, x.axis()) : call.Follow(x, x.axis());
}

void FollowReduction(BatchCall& call, absl::Span<const int64_t> axes, bool keep,
                     Mixing over_examples) {
  BatchOperand& x = call.first();
  if (!x.has_examples()) return;
  if (axes.empty() || HasAxis(axes, x.axis(), x.rank())) {
    call.mixing = over_examples;
    x.followed = true;
  } else {
    call.Follow(x, keep ? x.axis() : AxisAfterDropping(axes, x.axis(), x.rank()));
  }
}

std::optional<int> CountingEntry(const std::vector<SizeEntry>& entries) {
  if (std::ranges::count_if(entries, &SizeEntry::counts) != 1) return std::nullopt;
  return std::ranges::find_if(entries, &SizeEntry::counts) - entries.begin();
}

void FollowNothing(BatchCall& call) {
  for (std::vector<BatchOperand>& slot : call.inputs) {
    for (BatchOperand& operand : slot) operand.followed = false;
  }
}

bool HasAxis(absl::Span<const int64_t> axes, int axis, int rank) {
  return std::ranges::any_of(axes, [&](int64_t each) { return WrapAxis(each, rank) == axis; });
}

int AxisAfterDropping(absl::Span<const int64_t> dropped, int axis, int rank) {
  int position = axis;
  for (int earlier = 0; earlier < axis; ++earlier) position -= HasAxis(dropped, earlier, rank);
  return position;
}

}  // namespace kernels
}  // namespace lode
