#include "ops/distributed/global_batch.h"

#include <algorithm>

#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "framework/op/attrs.h"
#include "framework/op/registry.h"
#include "framework/op/signature.h"
#include "ops/control/control_flow.h"
#include "ops/distributed/gradients.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "ops/vision/args.h"

namespace lode::internal {
namespace {

Var FirstIn(ProgramBuilder& builder, const SlotMap& slots, std::string_view slot) {
  const auto names = slots.find(slot);
  return names == slots.end() || names->second.empty() ? Var() : builder.Find(names->second[0]);
}

Var SumOverRanks(const Var& own) {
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

// Returns false if the op uses the stored statistics.
bool NormaliseGlobally(ProgramBuilder& builder, const OpDesc& op) {
  const auto bound = BindAttrs(*FindOp(op.type), op.attrs);
  if (!bound.ok()) return false;
  const auto& attrs = *static_cast<const kernels::BatchNormAttrs*>(bound->get());
  if (attrs.use_global_stats || (attrs.is_test && !attrs.trainable_statistics)) return false;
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
    if (stored.valid())
      Overwrite(stored, stored + (seen - stored) * several * (1 - attrs.momentum));
  }
  return true;
}

void CountAccuracyGlobally(ProgramBuilder& builder, const OpDesc& op) {
  BlockWriter(builder).Append(op);
  const Var share = FirstIn(builder, op.outputs, "Accuracy");
  std::vector<Var> counts;
  for (const char* slot : {"Correct", "Total"}) {
    const Var own = FirstIn(builder, op.outputs, slot);
    const Var all = SumOverRanks(ops::Cast(own, DType::kInt64));
    Overwrite(own, ops::Cast(all, own.dtype()));
    counts.push_back(ops::Cast(all, share.dtype()));
  }
  Overwrite(share, counts[0] / counts[1]);
}

}  // namespace

GlobalBatch::GlobalBatch(ProgramBuilder& builder) : builder_(builder) {
  for (const std::string& feed : builder.program().feeds) {
    if (!builder.Find(feed).shape().known()) MarkShare(feed);
  }
}

void GlobalBatch::Append(const OpDesc& op, const BlockUsage& usage) {
  if (Replace(op)) return;
  BlockWriter(builder_).Append(op);
  Propagate(op, usage);
}

bool GlobalBatch::Replace(const OpDesc& op) {
  const OpDef* def = FindOp(op.type);
  if (def == nullptr || def->inputs.empty()) return false;
  const Var x = FirstIn(builder_, op.inputs, def->inputs[0].name);
  const Var out = FirstIn(builder_, op.outputs, def->outputs[0].name);
  const auto part = parts_.find(x.name());
  if (!out.valid() || part == parts_.end() || part->second.kind != Part::kRows) return false;
  const DeviceGuard guard(builder_, std::string(op.device()));
  if (def->type == "batch_norm") {
    if (!NormaliseGlobally(builder_, op)) return false;
    MarkShare(out.name());
    return true;
  }
  if (!out.shape().known()) return false;
  if (def->type == "mean" || def->type == "reduce_mean") {
    Overwrite(out, GlobalMean(x, op.attrs));
  } else if (def->type == "reduce_sum") {
    Overwrite(out, GlobalSum(x, op.attrs));
  } else if (def->type == "accuracy" && FirstIn(builder_, op.outputs, "Correct").valid() &&
             FirstIn(builder_, op.outputs, "Total").valid()) {
    CountAccuracyGlobally(builder_, op);
  } else {
    return false;
  }
  parts_.erase(out.name());
  return true;
}

void GlobalBatch::Propagate(const OpDesc& op, const BlockUsage& usage) {
  const Part* latest = nullptr;
  for (const auto& [name, count] : usage.reads) {
    const auto part = parts_.find(name);
    if (part == parts_.end()) continue;
    if (latest == nullptr || part->second.kind > latest->kind) latest = &part->second;
  }
  if (latest == nullptr) return;
  const Part read = *latest;
  const OpDef* def = FindOp(op.type);
  const bool only_counts = def != nullptr && (def->traits.control ||
                                              (!def->inputs.empty() && def->inputs[0].shape_only));
  for (const std::string& name : usage.writes) {
    Part& part = parts_[name] = read;
    if (read.kind == Part::kSummary) continue;
    if (!builder_.Find(name).shape().known()) {
      part = {Part::kRows, {}};
    } else if (read.kind == Part::kRows) {
      part = {only_counts ? Part::kCount : Part::kSummary, op.type};
    }
  }
}

absl::Status GlobalBatch::CheckGlobal(const std::string& name) const {
  const auto part = parts_.find(name);
  if (part == parts_.end()) return absl::OkStatus();
  const std::string& cause = part->second.cause;
  return Invalid(
      "'", name, "' would differ from rank to rank",
      cause.empty() ? "" : Cat(", as ", cause, " sees only one rank's share of the batch"),
      "; reduce the batch with a sum or a mean, outside any loop or branch");
}

}  // namespace lode::internal
