#include "framework/graph/translation.h"
#include "ops/nn/args.h"

namespace lode::kernels {
namespace {

std::string EmitKlTerms(Translation& t, const std::string& x, const std::string& target) {
  const auto of = [&](const char* type, const std::string& input) {
    return t.Emit(type, {{"X", {input}}});
  };
  if (t.Integer("log_target", 0) != 0)
    return t.Emit("elementwise_mul",
                  XAndY(of("exp", target), t.Emit("elementwise_sub", XAndY(target, x))));
  const auto filled = [&](const std::string& like, float value) {
    return t.Emit("fill_any_like", {{"X", {like}}}, {{"value", value}});
  };
  // A target of 0 adds nothing, even to the gradients and even where X is infinite.
  const std::string impossible = t.Emit("less_equal", XAndY(target, filled(target, 0)));
  const std::string possible = of("logical_not", impossible);
  const auto where_possible = [&](const std::string& value, float otherwise) {
    return t.Emit("where",
                  {{"Condition", {possible}}, {"X", {value}}, {"Y", {filled(value, otherwise)}}});
  };
  const std::string share = where_possible(target, 1);
  const std::string logarithm = of("log", share);
  return t.Emit("elementwise_mul",
                XAndY(share, t.Emit("elementwise_sub", XAndY(logarithm, where_possible(x, 0)))));
}

}  // namespace

absl::Status TranslateKldivLoss(Translation& t) {
  const std::string reduction = t.Text("reduction", "mean");
  LODE_REQUIRE(
      reduction == "none" || reduction == "sum" || reduction == "mean" || reduction == "batchmean",
      "reduction is '", reduction, "', but must be 'mean', 'batchmean', 'sum' or 'none'");
  std::string x = t.Input("X");
  std::string target = t.Input("Target");
  const Operand* x_type = t.TypeOf(x);
  const Operand* target_type = t.TypeOf(target);
  if (x_type != nullptr && target_type != nullptr && x_type->dtype != target_type->dtype) {
    for (const auto& [name, dtype] : {std::pair(&x, x_type->dtype), {&target, target_type->dtype}})
      *name =
          t.Emit("cast", {{"X", {*name}}}, {{"in_dtype", dtype}, {"out_dtype", DType::kFloat64}});
  }
  std::string terms = EmitKlTerms(t, x, target);
  if (reduction == "batchmean")
    terms = t.Emit("reduce_mean", {{"X", {terms}}}, {{"dim", std::vector<int32_t>{0}}});
  t.Emit(reduction == "none"   ? "assign"
         : reduction == "mean" ? "reduce_mean"
                               : "reduce_sum",
         {{"X", {terms}}}, {{"reduce_all", true}}, t.Output("Loss"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
