#include "framework/graph/translation.h"
#include "ops/elementwise/composites/expr.h"
#include "ops/reduce/args.h"

namespace lode::kernels {

absl::Status TranslateFrobeniusNorm(Translation& t) {
  const std::string squares = t.Emit("square", {{"X", {t.Input("X")}}});
  const std::string sum = t.Emit("reduce_sum", {{"X", {squares}}}, t.op().attrs);
  t.Emit("sqrt", {{"X", {sum}}}, {}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateNorm(Translation& t) {
  const std::string x = t.Input("X");
  const std::string sum =
      t.Emit("reduce_sum", {{"X", {t.Emit("square", {{"X", {x}}})}}},
             {{"dim", std::vector<int64_t>{t.Integer("axis", 1)}}, {"keep_dim", true}});
  const std::string padded = t.Emit("scale", {{"X", {sum}}}, {{"bias", t.Real("epsilon", 1e-10)}});
  const auto named = t.op().outputs.find("Norm");
  const bool wanted = named != t.op().outputs.end() && !named->second.empty();
  const std::string norm = t.Emit("sqrt", {{"X", {padded}}}, {}, wanted ? t.Output("Norm") : "");
  t.Emit("elementwise_div", XAndY(x, norm), {}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateSquaredL2Norm(Translation& t) {
  const std::string sum = t.Emit("reduce_sum", {{"X", {t.Emit("square", {{"X", {t.Input("X")}}})}}},
                                 {{"reduce_all", true}});
  t.Emit("reshape2", {{"X", {sum}}}, {{"shape", std::vector<int32_t>{1}}}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateL1Norm(Translation& t) {
  return Expr::Input(t, "X").Then("abs").Sum().WriteTo("Out");
}

absl::Status TranslateDist(Translation& t) {
  const Expr gaps = (Expr::Input(t, "X") - Expr::Input(t, "Y")).Reshape({-1});
  return gaps.Then("p_norm", {{"porder", t.Real("p", 2)}}).WriteTo("Out");
}

absl::Status TranslateClipByNorm(Translation& t) {
  const double limit = t.Real("max_norm", 0);
  LODE_REQUIRE(limit > 0, "max_norm is ", limit, ", but must be positive");
  const Expr x = Expr::Input(t, "X");
  const Expr norm = x.Reshape({-1}).Then("p_norm");
  const Expr most = norm.Filled(limit);
  return (x * (most / norm.With("elementwise_max", most))).WriteTo("Out");
}

}  // namespace lode::kernels
