#include "ops/transforms/gradients/tape.h"

#include <algorithm>

#include "framework/builder/block_writer.h"
#include "framework/op/registry.h"

namespace lode::internal {
namespace {

bool IsFill(const OpDesc& op) {
  BlockUsage usage;
  NoteUsage(op, usage);
  return op.type == "fill_constant" && usage.reads.empty();
}

}  // namespace

Tape::Tape(ProgramBuilder& builder, const ForwardPass& pass, int block, const Tape* outer,
           int position, std::vector<Recording>& recordings)
    : builder_(builder),
      pass_(pass),
      block_(block),
      entry_(outer != nullptr ? outer->entry_ : this),
      entry_position_(outer == nullptr || outer == entry_ ? position : outer->entry_position_),
      recordings_(recordings) {
  const std::vector<OpDesc>& ops = pass.ops[block];
  const int end = std::ssize(ops);
  for (int i = 0; i < end; ++i) {
    for (const std::string& name : UsageOf(ops[i], pass.usage).writes) writers_[name].push_back(i);
  }
  if (outer == nullptr) return;
  visits_ = BlockWriter(builder, 0).Declare("visits", {.dtype = DType::kInt64, .shape = {1}});
  const SlotMap counter = {{"Out", {visits_.name()}}};
  const AttrMap zero = {{"shape", std::vector<int64_t>{1}}, {"dtype", DType::kInt64}};
  recordings.push_back({0, 0, {"fill_constant", {}, counter, zero}});
  // Past the end, so that it follows the last push.
  recordings.push_back({block, end + 1, {"increment", {{"X", {visits_.name()}}}, counter}});
}

bool Tape::Lasts(const std::string& name, int position) const {
  const Program& program = builder_.program();
  if (program.FindVar(name, block_) != program.FindVar(name, 0)) return false;
  const auto written = entry_->writers_.find(name);
  return written == entry_->writers_.end() ||
         written->second.back() < (entry_ == this ? position : entry_position_);
}

Var Tape::ValueAt(const std::string& name, int position) {
  const Var var = builder_.Find(name);
  // No gradient reads an array itself.
  if (var.desc().kind != VarKind::kTensor || Lasts(name, position)) return var;
  int writer = -1;
  if (const auto written = writers_.find(name); written != writers_.end()) {
    const auto next = std::ranges::lower_bound(written->second, position);
    if (next != written->second.begin()) writer = next[-1];
  }
  Var& value = values_[{name, writer}];
  if (value.valid()) return value;
  // Making a constant again keeps it known to inference.
  if (writer >= 0 && IsFill(pass_.ops[block_][writer])) {
    const auto made = builder_.AppendOp("fill_constant", {}, pass_.ops[block_][writer].attrs);
    return value = made.empty() ? var : made[0][0];
  }
  return value = Record(var, position);
}

Var Tape::Record(const Var& var, int position) {
  BlockWriter writer(builder_);
  const Var value = writer.Declare("saved", var.desc());
  if (entry_ == this) {
    recordings_.push_back(
        {block_, position, {"assign", {{"X", {var.name()}}}, {{"Out", {value.name()}}}}});
    return value;
  }
  VarDesc elements = var.desc();
  elements.kind = VarKind::kTensorArray;
  const std::string stack = BlockWriter(builder_, 0).Declare("stack", elements).name();
  recordings_.push_back(
      {block_,
       position,
       {"write_to_array", {{"X", {var.name()}}, {"I", {visits_.name()}}}, {{"Out", {stack}}}}});
  writer.Append(
      {"read_from_array", {{"X", {stack}}, {"I", {visits_.name()}}}, {{"Out", {value.name()}}}});
  return value;
}

}  // namespace lode::internal
