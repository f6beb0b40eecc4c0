#include "tools/cli/train/totals.h"

#include <algorithm>
#include <cstring>

#include "framework/analysis/roles.h"
#include "framework/base/status.h"

namespace lode::cli {
namespace {

std::string OnlyVariable(const SlotMap& slots, const char* slot) {
  const auto names = slots.find(slot);
  return names == slots.end() || names->second.size() != 1 ? "" : names->second[0];
}

}  // namespace

Totals Totals::Of(const Program& program) {
  Totals totals;
  for (const OpDesc& op : program.blocks[0].ops) {
    if (internal::HasRole(op, internal::kBackwardRole)) break;
    if (op.type == "auc") {
      totals.states.insert(
          {OnlyVariable(op.inputs, "StatPos"), OnlyVariable(op.inputs, "StatNeg")});
      const auto kept = op.attrs.find("slide_steps");
      if (kept == op.attrs.end() || kept->second.ints != std::vector<int64_t>{0}) continue;
      totals.results.insert(OnlyVariable(op.outputs, "AUC"));
      if (!totals.auc) totals.auc = OnlyVariable(op.outputs, "AUC");
    } else if (op.type == "elementwise_add") {  // As ctr_metric_bundle keeps its sums.
      const std::string sum = OnlyVariable(op.outputs, "Out");
      const VarDesc* var = program.FindVar(sum);
      if (var == nullptr || !var->persistable || var->is_parameter) continue;
      if (OnlyVariable(op.inputs, "Y") != sum) continue;
      totals.states.insert(sum);
      totals.results.insert(sum);
    }
  }
  return totals;
}

absl::Status Totals::Clear(Scope& scope) const {
  for (const std::string& name : states) {
    const std::optional<Scope::Variable> found = scope.Find(name);
    if (!found) continue;
    LODE_ASSIGN_OR_RETURN(Tensor zeros, Empty(found->tensor.shape(), found->tensor.dtype()));
    std::memset(zeros.mutable_data(), 0, zeros.byte_size());
    scope.Set(name, std::move(zeros));
  }
  return absl::OkStatus();
}

}  // namespace lode::cli
