#include "framework/graph/translation.h"
#include "ops/math/args.h"

namespace lode::kernels {
namespace {

SlotMap XAndY(const std::string& x, const std::string& y) { return {{"X", {x}}, {"Y", {y}}}; }

}  // namespace

absl::Status TranslateAddmm(Translation& t) {
  const auto scaled = [&](const std::string& x, const char* factor) {
    return t.Emit("scale", {{"X", {x}}}, {{"scale", t.Real(factor, 1)}});
  };
  const std::string product =
      scaled(t.Emit("matmul_v2", XAndY(t.Input("X"), t.Input("Y"))), "Alpha");
  t.Emit("elementwise_add", XAndY(product, scaled(t.Input("Input"), "Beta")), {}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateDot(Translation& t) {
  const std::string products = t.Emit("elementwise_mul", XAndY(t.Input("X"), t.Input("Y")));
  t.Emit("reduce_sum", {{"X", {products}}}, {{"dim", std::vector<int32_t>{-1}}}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateFrobeniusNorm(Translation& t) {
  const std::string squares = t.Emit("square", {{"X", {t.Input("X")}}});
  const std::string sum = t.Emit("reduce_sum", {{"X", {squares}}}, t.op().attrs);
  t.Emit("sqrt", {{"X", {sum}}}, {}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateLerp(Translation& t) {
  const std::string gap = t.Emit("elementwise_sub", XAndY(t.Input("Y"), t.Input("X")));
  const std::string step = t.Emit("elementwise_mul", XAndY(gap, t.Input("Weight")));
  t.Emit("elementwise_add", XAndY(step, t.Input("X")), {}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateMv(Translation& t) {
  t.Emit("matmul_v2", XAndY(t.Input("X"), t.Input("Vec")), {}, t.Output("Out"));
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
  const std::string sum =
      t.Emit("reduce_sum", {{"X", {t.Emit("square", {{"X", {t.Input("X")}}})}}});
  t.Emit("reshape2", {{"X", {sum}}}, {{"shape", std::vector<int32_t>{1}}}, t.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
