// What the optimizer reads off the program.
#include "ops/transforms/optimizers/step.h"

#include "framework/analysis/dependencies.h"
#include "framework/base/status.h"
#include "ops/ops.h"
#include "ops/optimizer/gradients.h"
#include "ops/transforms/optimizers/sparse_lookups.h"

namespace lode::optimizer::internal {

ProgramIndex::ProgramIndex(const ProgramBuilder& builder) {
  const auto note_device = [&](const OpDesc& op, const SlotMap& slots) {
    if (op.device().empty() || op.attrs.contains("sub_block")) return;
    for (const auto& [slot, names] : slots) {
      for (const std::string& name : names) devices_.emplace(name, op.device());
    }
  };
  for (const Block& block : builder.program().blocks) {
    for (const OpDesc& op : block.ops) {
      note_device(op, op.inputs);
      const auto sparse = op.attrs.find("is_sparse");
      const auto table = op.inputs.find("W");
      if (op.type == "lookup_table_v2" && table != op.inputs.end() && sparse != op.attrs.end() &&
          sparse->second.ints == std::vector<int64_t>{1}) {
        sparse_tables_.insert(table->second.begin(), table->second.end());
      }
    }
  }
  if (!sparse_tables_.empty())
    sparse_tables_ = DependencyGraph(builder.program()).UpstreamOf(sparse_tables_);
  for (const OpDesc& op : builder.startup().blocks[0].ops) note_device(op, op.outputs);
  for (int position = 0; const OpDesc& op : builder.program().blocks[0].ops) {
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) last_writers_[name] = position;
    }
    ++position;
  }
}

std::string ProgramIndex::DeviceOf(const Var& parameter) const {
  const auto found = devices_.find(parameter.name());
  return found != devices_.end() ? found->second : "";
}

int ProgramIndex::LastWriter(const std::string& name) const {
  const auto found = last_writers_.find(name);
  return found != last_writers_.end() ? found->second : -1;
}

bool ProgramIndex::IsSparseTable(const Var& parameter) const {
  return parameter.shape().rank() == 2 && sparse_tables_.contains(parameter.name());
}

void TakeRowsIfSparse(Step& step, const ProgramIndex& index, SourceLocation where) {
  SparseLookups lookups(step.parameter, index);
  if (!lookups.Add(step.gradient.name())) return;
  const DeviceGuard with_table(*step.parameter.builder(), step.device);
  const auto [rows, values] =
      ops::MergeRows(step.parameter, lookups.ids, lookups.gradients, lookups.padding_ids, where);
  step.rows = rows;
  step.gradient = lookups.ScaledAlike(values, where);
}

void TakeNonzeroRows(Step& step, SourceLocation where) {
  const DeviceGuard on_host(*step.parameter.builder(), "cpu");
  const Var used = ops::ReduceAny(step.gradient, {.dim = {1}}, where);
  step.rows = ops::Squeeze(ops::Nonzero(used, where), {.axes = {1}}, where);
  step.gradient = ops::Gather(step.gradient, step.rows, {}, where);
}

Var AsDType(const Var& x, DType dtype, SourceLocation where) {
  return x.dtype() == dtype ? x : ops::Cast(x, dtype, {.in_dtype = x.dtype()}, where);
}

std::string FreeName(ProgramBuilder& builder, const std::string& stem) {
  int number = 0;
  while (builder.Find(Cat(stem, "_", number)).valid()) ++number;
  return Cat(stem, "_", number);
}

}  // namespace lode::optimizer::internal
