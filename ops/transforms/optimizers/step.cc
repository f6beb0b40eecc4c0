// What the optimizer reads off the program.
#include "ops/transforms/optimizers/step.h"

#include <set>
#include <utility>

#include "framework/analysis/dependencies.h"
#include "framework/base/status.h"
#include "framework/op/attrs.h"
#include "framework/op/registry.h"
#include "ops/elementwise/args.h"
#include "ops/nn/args.h"
#include "ops/ops.h"
#include "ops/optimizer/gradients.h"

namespace lode::optimizer::internal {
namespace {

// The inputs of the lookups whose gradients add up to a table's.
class SparseLookups {
 public:
  SparseLookups(const Var& table, const ProgramIndex& index)
      : table_(table), index_(index), ops_(table.builder()->program().blocks[0].ops) {}

  // Returns whether the last value of the variable is such a sum, or a multiple of one.
  bool Add(std::string gradient) {
    int reader = std::ssize(ops_);
    while (TakeScaling(gradient, reader)) continue;
    // Each with the position of the op that reads it.
    std::vector<std::pair<std::string, int>> terms = {{gradient, reader}};
    // A term that comes twice is left to the dense path, as such repeats can double at each step.
    for (std::set<int> seen; !terms.empty();) {
      const int position = index_.LastWriter(terms.back().first);
      if (position < 0 || position >= terms.back().second || !seen.insert(position).second)
        return false;
      terms.pop_back();
      const OpDesc& op = ops_[position];
      const auto parts = op.inputs.find("X");
      if ((op.type == "reshape_like" || op.type == "sum") && parts != op.inputs.end()) {
        for (auto part = parts->second.rbegin(); part != parts->second.rend(); ++part) {
          terms.emplace_back(*part, position);
        }
      } else if (op.type != "lookup_table_v2_backward" || !AddLookup(op, position)) {
        return false;
      }
    }
    return true;
  }

  std::vector<Var> ids;
  std::vector<Var> gradients;
  std::vector<int64_t> padding_ids;

  // An op that multiplies or divides the sum by one number.
  struct Scaling {
    OpDesc op;
    Var factor;  // Not valid() if that is an attribute.
  };
  std::vector<Scaling> scalings;  // The last to run is first.

 private:
  // If such an op made `gradient` for the op at `reader`, moves both back to what that scaled.
  bool TakeScaling(std::string& gradient, int& reader) {
    const int position = index_.LastWriter(gradient);
    if (position < 0 || position >= reader) return false;
    const OpDesc& op = ops_[position];
    Var scaled = Input(op, position, "X");
    Var factor;
    if (op.type == "elementwise_mul" || op.type == "elementwise_div") {
      factor = Input(op, position, "Y");
      if (op.type == "elementwise_mul" && scaled.shape().numel() == 1) std::swap(scaled, factor);
      if (!factor.valid() || factor.shape().numel() != 1) return false;
    } else if (op.type == "scale" && op.inputs.size() == 1) {
      const auto bound = BindAttrs(*FindOp(op.type), op.attrs);
      if (!bound.ok() || static_cast<const kernels::ScaleAttrs*>(bound->get())->bias != 0) {
        return false;
      }
    } else {
      return false;
    }
    if (!scaled.valid()) return false;
    scalings.push_back({op, factor});
    gradient = scaled.name();
    reader = position;
    return true;
  }

  // Not valid() unless the variable in the slot still holds what the op read.
  Var Input(const OpDesc& op, int position, const char* slot) const {
    const auto names = op.inputs.find(slot);
    const bool kept = names != op.inputs.end() && names->second.size() == 1 &&
                      index_.LastWriter(names->second[0]) < position;
    return kept ? table_.builder()->Find(names->second[0]) : Var();
  }

  bool AddLookup(const OpDesc& op, int position) {
    const auto bound = BindAttrs(*FindOp(op.type), op.attrs);
    if (!bound.ok()) return false;
    const auto& attrs = *static_cast<const kernels::LookupTableAttrs*>(bound->get());
    ids.push_back(Input(op, position, "Ids"));
    gradients.push_back(Input(op, position, "Out@GRAD"));
    padding_ids.push_back(attrs.padding_idx);
    // A lookup in a reshaped table numbers other rows.
    const auto read = op.inputs.find("W");
    const bool same_rows =
        read != op.inputs.end() && read->second.size() == 1 &&
        Compatible(table_.builder()->Find(read->second[0]).shape(), table_.shape());
    return attrs.is_sparse && same_rows && ids.back().valid() && gradients.back().valid();
  }

  Var table_;
  const ProgramIndex& index_;
  const std::vector<OpDesc>& ops_;
};

}  // namespace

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
  step.gradient = values;
  for (auto scaling = lookups.scalings.rbegin(); scaling != lookups.scalings.rend(); ++scaling) {
    ProgramBuilder::Inputs inputs = {{"X", {step.gradient}}};
    if (scaling->factor.valid()) inputs["Y"] = {scaling->factor};
    const auto scaled =
        step.parameter.builder()->AppendOp(scaling->op.type, inputs, scaling->op.attrs, 1, where);
    if (!scaled.empty()) step.gradient = scaled[0][0];
  }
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
