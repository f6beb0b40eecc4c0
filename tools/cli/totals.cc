#include "tools/cli/totals.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "framework/analysis/roles.h"
#include "framework/base/status.h"

namespace lode::cli {
namespace {

std::string OnlyVariable(const SlotMap& slots, const char* slot) {
  const auto names = slots.find(slot);
  return names == slots.end() || names->second.size() != 1 ? "" : names->second[0];
}

absl::Status SetToZeros(const std::set<std::string>& names, Scope& scope) {
  for (const std::string& name : names) {
    const std::optional<Scope::Variable> found = scope.Find(name);
    if (!found) continue;
    LODE_ASSIGN_OR_RETURN(Tensor zeros, Empty(found->tensor.shape(), found->tensor.dtype()));
    std::memset(zeros.mutable_data(), 0, zeros.byte_size());
    scope.Set(name, std::move(zeros));
  }
  return absl::OkStatus();
}

}  // namespace

Totals Totals::Of(const Program& program) {
  Totals totals;
  for (const OpDesc& op : program.blocks[0].ops) {
    if (internal::HasRole(op, internal::kBackwardRole)) break;
    if (op.type == "auc") {
      const std::set histograms = {OnlyVariable(op.inputs, "StatPos"),
                                   OnlyVariable(op.inputs, "StatNeg")};
      totals.histograms.insert(histograms.begin(), histograms.end());
      const auto kept = op.attrs.find("slide_steps");
      if (kept == op.attrs.end() || kept->second.ints != std::vector<int64_t>{0}) continue;
      totals.results.insert(OnlyVariable(op.outputs, "AUC"));
      if (totals.auc) continue;
      totals.auc = OnlyVariable(op.outputs, "AUC");
      totals.auc_histograms = histograms;
    } else if (op.type == "elementwise_add") {  // As ctr_metric_bundle keeps its sums.
      const std::string sum = OnlyVariable(op.outputs, "Out");
      const VarDesc* var = program.FindVar(sum);
      if (var == nullptr || !var->persistable || var->is_parameter) continue;
      if (OnlyVariable(op.inputs, "Y") != sum) continue;
      totals.sums.insert(sum);
      totals.results.insert(sum);
    }
  }
  return totals;
}

absl::Status Totals::Clear(Scope& scope) const {
  LODE_RETURN_IF_ERROR(SetToZeros(sums, scope));
  return ClearAucs(scope);
}

absl::Status Totals::ClearAucs(Scope& scope) const { return SetToZeros(histograms, scope); }

bool Totals::HasBothClasses(const Scope& scope) const {
  return std::ranges::all_of(auc_histograms, [&](const std::string& name) {
    const std::optional<Scope::Variable> found = scope.Find(name);
    const absl::StatusOr<Tensor> counts =
        found ? found->tensor.To(CPUPlace()) : absl::NotFoundError(name);
    return counts.ok() && std::ranges::any_of(counts->values<int64_t>(), std::identity());
  });
}

}  // namespace lode::cli
