#include "ops/transforms/distribution/global_batch.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "framework/analysis/dependencies.h"
#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "framework/builder/random_state.h"
#include "framework/graph/import.h"
#include "framework/op/attrs.h"
#include "framework/op/registry.h"
#include "ops/distributed/gradients.h"
#include "ops/layers/control_flow.h"
#include "ops/layers/operators.h"
#include "ops/nn/args.h"
#include "ops/ops.h"
#include "ops/vision/args.h"

namespace lode::internal {
namespace {

Var FirstIn(ProgramBuilder& builder, const SlotMap& slots, std::string_view slot) {
  const auto names = slots.find(slot);
  return names == slots.end() || names->second.empty() ? Var() : builder.Find(names->second[0]);
}

// Its own inverse.
Var WithAxisFirst(const Var& x, int axis) {
  if (axis == 0) return x;
  std::vector<int64_t> order(x.shape().rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[0], order[axis]);
  return ops::Transpose(x, order);
}

void ExpectSame(const Var& x, const std::string& message) {
  const DeviceGuard on_host(*x.builder(), "cpu");
  ops::ExpectSame(x, message);
}

// Gives the op a new variable to write in place of `name`, and returns that.
Var Redirect(ProgramBuilder& builder, OpDesc& op, const std::string& name) {
  const Var other = BlockWriter(builder).Declare(op.type + ".tmp", builder.Find(name).desc());
  for (auto& [slot, names] : op.outputs) std::ranges::replace(names, name, other.name());
  return other;
}

bool Communicates(const Program& program, int block) {
  return std::ranges::any_of(program.blocks[block].ops, [&](const OpDesc& op) {
    const std::optional<int64_t> body = SubBlockOf(op);
    return body ? Communicates(program, static_cast<int>(*body))
                : FindOp(op.type)->traits.collective;
  });
}

Var SumOverRanks(const Var& own) {
  if (!own.valid()) return own;
  if (!own.shape().known()) {
    ExpectSame(ops::ShapeOf(own),
               Cat("the sum '", own.name(),
                   "' has another shape on some rank; pad all the shares to the same sizes"));
  }
  const DeviceGuard on_host(*own.builder(), "cpu");
  return ops::AllReduce(own);
}

// `attrs` are those of reduce_sum.
Var GlobalSum(const Var& x, const AttrMap& attrs) {
  const auto own = x.builder()->AppendOp("reduce_sum", {{"X", {x}}}, attrs);
  return own.empty() ? x : SumOverRanks(own[0][0]);
}

// Not the mean of the ranks' means, since a rank may have few rows or none.
Var GlobalMean(const Var& x, const AttrMap& attrs) {
  return GlobalSum(x, attrs) / GlobalSum(ops::FillAnyLike(x, {.value = 1}), attrs);
}

// A batch norm needs only sums over the batch, and its input is often too large to gather.
void NormaliseGlobally(ProgramBuilder& builder, const OpDesc& op) {
  const BoundAttrs bound = *BindAttrs(*FindOp(op.type), op.attrs);
  const auto& attrs = *static_cast<const kernels::BatchNormAttrs*>(bound.get());
  const Var x = FirstIn(builder, op.inputs, "X");
  const int rank = x.shape().rank();
  const int channel_axis = attrs.data_layout == kernels::ImageLayout::kNchw ? 1 : rank - 1;
  std::vector<int32_t> axes;
  std::vector<int64_t> shape;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != channel_axis) axes.push_back(axis);
    shape.push_back(axis == channel_axis ? -1 : 1);
  }
  const auto spread = [&](const Var& channels) { return ops::Reshape(channels, {shape}); };
  const AttrMap per_channel = {{"dim", axes}};
  const Var count = GlobalSum(ops::FillAnyLike(x, {.value = 1}), per_channel);
  const Var mean = GlobalSum(x, per_channel) / count;
  const Var centred = x - spread(mean);
  const Var variance = GlobalSum(centred * centred, per_channel) / count;
  Var y = centred * spread(ops::Rsqrt(variance + attrs.epsilon));
  if (const Var scale = FirstIn(builder, op.inputs, "Scale"); scale.valid()) y = y * spread(scale);
  if (const Var bias = FirstIn(builder, op.inputs, "Bias"); bias.valid()) y = y + spread(bias);
  // As in the op, a lone value passes through and moves no statistics.
  const Var several = ops::Cast(count > 1, x.dtype());
  Overwrite(FirstIn(builder, op.outputs, "Y"), y * spread(several) + x * spread(1 - several));
  for (const auto& [slot, seen] : {std::pair("MeanOut", mean), {"VarianceOut", variance}}) {
    const Var stored = FirstIn(builder, op.outputs, slot);
    if (stored.valid() && WrittenOutput(*FindOp(op.type), op, slot) >= 0)
      Overwrite(stored, stored + (seen - stored) * several * (1 - attrs.momentum));
  }
}

}  // namespace

absl::Status ExpectSameSettings(Program& program) {
  LODE_ASSIGN_OR_RETURN(const auto graph, ImportProgram(program, {}, /*fold=*/false));
  ProgramBuilder builder(std::move(program));
  std::vector<OpDesc>& ops = BlockWriter(builder).program().blocks[0].ops;
  const size_t own_ops = ops.size();
  for (const Value* feed : graph->feeds()) {
    const Var var = builder.Find(feed->name);
    if (feed->readers.empty() || !var.shape().known() ||
        std::ranges::count(builder.program().feeds, feed->name) == 0)
      continue;
    ExpectSame(var, Cat("input '", feed->name,
                        "' has a fixed shape, so it must be the same on every rank, but is not; if "
                        "it is a share of the batch, declare its first size as -1"));
  }
  std::rotate(ops.begin(), ops.begin() + own_ops, ops.end());
  LODE_ASSIGN_OR_RETURN(program, builder.Build({}));
  return absl::OkStatus();
}

void GlobalBatch::Append(const OpDesc& op) {
  if (const std::optional<int64_t> body = SubBlockOf(op)) {
    return AppendWithBody(op, static_cast<int>(*body));
  }
  const OpDef& def = *FindOp(op.type);
  const BatchEffect effect = analysis_.EffectOf(BlockWriter(builder_).block(), op);
  const DeviceGuard guard(builder_, std::string(op.device()));
  if (def.traits.random && NeedsSeed(def, op)) {
    builder_.Fail(
        Invalid(op.type, " has no seed, so each rank would draw other numbers; give it one"));
    return;
  }
  switch (effect.mixing) {
    case Mixing::kNone:
      if (def.traits.random) return AppendRandom(op, effect);
      return BlockWriter(builder_).Append(ReadingWhole(op, effect.whole_inputs));
    case Mixing::kSum:
      return AppendSum(op);
    case Mixing::kMean:
      return Overwrite(FirstIn(builder_, op.outputs, "Out"),
                       GlobalMean(FirstIn(builder_, op.inputs, "X"), op.attrs));
    case Mixing::kPadding:
      return AppendPadded(op, effect);
    case Mixing::kOther:
      const int axis = analysis_.FactsOf(effect.sized_like).layout.axis;
      if (def.type == "batch_norm" && axis == 0 && effect.whole_inputs.size() == 1) {
        return NormaliseGlobally(builder_, op);
      }
      return AppendOnWhole(op, effect, builder_.Find(effect.sized_like), axis);
  }
}

Var GlobalBatch::Whole(const std::string& name) {
  const Var own = builder_.Find(name);
  const BatchLayout layout = analysis_.FactsOf(name).layout;
  if (!layout.varies()) return own;
  const DeviceGuard on_host(builder_, "cpu");
  if (layout.has_examples()) {
    const Var rows = WithAxisFirst(own, layout.axis);
    return WithAxisFirst(ops::AllGather(rows, ops::GatherShapes(rows, rank_.count)), layout.axis);
  }
  std::vector<int64_t> counted(own.shape().numel());
  for (size_t i = 0; i < counted.size(); ++i) counted[i] = (layout.counts >> i) & 1;
  const Shape& shape = own.shape();
  const Var mask = ops::AssignValue(builder_, std::vector<int64_t>(shape.begin(), shape.end()),
                                    {.dtype = DType::kInt64, .int64_values = counted});
  const Var wide = ops::Cast(own, DType::kInt64);
  return ops::Cast(wide + (ops::AllReduce(wide) - wide) * mask, own.dtype());
}

// Every rank takes the same path, since a condition is never a rank's own. But if their sizes
// differ, so may the number of iterations, and a rank would then wait for ever.
void GlobalBatch::AppendWithBody(OpDesc op, int body) {
  BlockWriter writer(builder_);
  const bool is_loop = op.type == "while";
  const Var condition = FirstIn(builder_, op.inputs, is_loop ? "Condition" : "Cond");
  const std::string message = Cat("the ranks disagree on the condition '", condition.name(),
                                  "' of a ", op.type, "; pad all the shares to the same sizes");
  writer.Reopen(body, [&] {
    for (const OpDesc& inner : std::exchange(writer.program().blocks[body].ops, {})) Append(inner);
    if (is_loop && Communicates(writer.program(), body)) ExpectSame(condition, message);
  });
  if (Communicates(writer.program(), body)) ExpectSame(condition, message);
  ListOuterVariables(writer.program().blocks[body], is_loop ? "X" : "Input", op);
  writer.Append(std::move(op));
}

// Each example gets the numbers that it would in one process.
void GlobalBatch::AppendRandom(const OpDesc& op, const BatchEffect& effect) {
  const Var out = FirstIn(builder_, op.outputs, "Out");
  const int axis = analysis_.FactsOf(out.name()).layout.axis;
  OpDesc own = ReadingWhole(op, effect.whole_inputs);
  if (axis == kNoAxis) return BlockWriter(builder_).Append(std::move(own));
  if (op.type == "sequence_attention") {
    if (const Var seed = FirstIn(builder_, own.inputs, kSeedSlot); seed.valid()) {
      const DeviceGuard on_host(builder_, "cpu");
      own.inputs[kSeedSlot] = {ops::SkipDraws(seed, FirstIn(builder_, op.inputs, "Query")).name()};
    }
    return BlockWriter(builder_).Append(std::move(own));
  }
  if (op.type != "dropout") {
    OpDesc fill = {"fill_constant",
                   op.inputs,
                   {{"Out", {out.name()}}},
                   {{"shape", std::vector<int64_t>()}, {"dtype", out.dtype()}}};
    fill.inputs.erase(kSeedSlot);
    const Var like = Redirect(builder_, fill, out.name());
    BlockWriter(builder_).Append(std::move(fill));
    return AppendOnWhole(op, effect, like, axis);
  }
  const BoundAttrs bound = *BindAttrs(*FindOp(op.type), op.attrs);
  const auto& attrs = *static_cast<const kernels::DropoutAttrs*>(bound.get());
  const Var x = FirstIn(builder_, op.inputs, "X");
  if (!attrs.is_test) {
    if (axis > 0) return AppendOnWhole(op, effect, x, axis);
    const DeviceGuard on_host(builder_, "cpu");
    Var seed = FirstIn(builder_, own.inputs, kSeedSlot);
    if (!seed.valid()) {
      seed = ops::AssignValue(builder_, {1},
                              {.dtype = DType::kInt64, .int64_values = {attrs.fixed_seed}});
    }
    own.inputs[kSeedSlot] = {ops::SkipDraws(seed, x).name()};
  }
  BlockWriter(builder_).Append(std::move(own));
}

void GlobalBatch::AppendSum(OpDesc op) {
  const Var out = FirstIn(builder_, op.outputs, "Out");
  const Var own = Redirect(builder_, op, out.name());
  BlockWriter(builder_).Append(std::move(op));
  Overwrite(out, SumOverRanks(own));
}

// The op's result for the rank's share tells how many rows of the whole result are the rank's.
void GlobalBatch::AppendPadded(const OpDesc& op, const BatchEffect& effect) {
  const std::string out = FirstIn(builder_, op.outputs, FindOp(op.type)->outputs[0].name).name();
  OpDesc own = op;
  Var like;
  for (const auto& [name, layout] : effect.outputs) {
    const Var other = Redirect(builder_, own, name);
    if (name == out) like = other;
  }
  BlockWriter(builder_).Append(std::move(own));
  AppendOnWhole(op, effect, like, effect.outputs.at(out).axis);
}

void GlobalBatch::AppendOnWhole(OpDesc op, const BatchEffect& effect, const Var& like,
                                int like_axis) {
  BlockUsage usage;
  NoteUsage(op, usage);
  VariableNames inputs;
  usage.AddReadsTo(inputs);
  op = ReadingWhole(std::move(op), inputs);
  std::map<std::string, Var> wholes;
  for (const auto& [name, layout] : effect.outputs) {
    if (layout.has_examples()) wholes[name] = Redirect(builder_, op, name);
  }
  BlockWriter(builder_).Append(std::move(op));
  if (wholes.empty()) return;
  const DeviceGuard on_host(builder_, "cpu");
  const Var own = WithAxisFirst(like, like_axis);
  const Var shapes = ops::GatherShapes(own, rank_.count);
  for (const auto& [name, whole] : wholes) {
    const int axis = effect.outputs.at(name).axis;
    Overwrite(builder_.Find(name),
              WithAxisFirst(ops::OwnRows(WithAxisFirst(whole, axis), shapes, own), axis));
  }
}

OpDesc GlobalBatch::ReadingWhole(OpDesc op, const VariableNames& inputs) {
  for (const std::string& name : inputs) {
    const std::string whole = Whole(name).name();
    for (auto& [slot, names] : op.inputs) std::ranges::replace(names, name, whole);
    for (auto& [key, attr] : op.attrs) {
      if (attr.names_variables()) std::ranges::replace(attr.strings, name, whole);
    }
  }
  return op;
}

}  // namespace lode::internal
