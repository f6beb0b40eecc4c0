#include "executor/precision_cost.h"

#include <algorithm>
#include <set>

#include "executor/compare.h"
#include "executor/plan.h"
#include "framework/base/status.h"

namespace lode {

absl::StatusOr<std::vector<LayerError>> ErrorsByLayer(const Program& program,
                                                      const TensorMap& weights,
                                                      const TensorMap& feeds,
                                                      const CompileOptions& options) {
  LODE_ASSIGN_OR_RETURN(const Plan plan, Plan::Compile(program, options));
  LODE_ASSIGN_OR_RETURN(const PlanReport report, plan.Report(feeds));
  const std::set<std::string> layers(report.reduced_weights.begin(), report.reduced_weights.end());
  const auto run_with_only = [&](const std::string& lowered) {
    CompileOptions own = options;
    std::ranges::remove_copy(layers, std::back_inserter(own.keep_fp32), lowered);
    Scope scope(weights);
    return RunOnce(program, scope, feeds, own);
  };
  LODE_ASSIGN_OR_RETURN(const std::vector<Tensor> expected, run_with_only(""));
  std::vector<LayerError> errors;
  for (const std::string& layer : layers) {
    LODE_ASSIGN_OR_RETURN(const std::vector<Tensor> got, run_with_only(layer));
    double& worst = errors.emplace_back(LayerError{layer, 0}).error;
    for (size_t i = 0; i < got.size(); ++i)
      worst = std::max(worst, RelativeError(got[i], expected[i]));
  }
  std::ranges::stable_sort(errors, std::greater(), &LayerError::error);
  return errors;
}

}  // namespace lode
