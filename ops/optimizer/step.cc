// What the optimizer reads off the program.
#include "ops/optimizer/step.h"

#include <set>
#include <utility>

#include "framework/base/status.h"
#include "framework/op/attrs.h"
#include "framework/op/registry.h"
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

  // Returns whether the last value of the variable is such a sum.
  bool Add(const std::string& gradient) {
    // Each with the position of the op that reads it.
    std::vector<std::pair<std::string, int>> terms = {{gradient, std::ssize(ops_)}};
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

 private:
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
    for (const OpDesc& op : block.ops) note_device(op, op.inputs);
  }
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

void TakeRowsIfSparse(Step& step, const ProgramIndex& index, SourceLocation where) {
  SparseLookups lookups(step.parameter, index);
  if (!lookups.Add(step.gradient.name())) return;
  const DeviceGuard on_host(*step.parameter.builder(), "cpu");
  const auto [rows, values] =
      ops::MergeRows(step.parameter, lookups.ids, lookups.gradients, lookups.padding_ids, where);
  step.rows = rows;
  step.gradient = values;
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
