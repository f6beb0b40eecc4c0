#include "ops/elementwise/composites/expr.h"
#include "ops/indexing/args.h"

namespace lode::kernels {

absl::Status TranslateMultiplex(Translation& t) {
  const Expr ids = Expr::Input(t, "Ids").Reshape({-1});
  const Expr rows = ids.Filled(1).Then("cumsum") + -1;
  const Expr coordinates = Expr::OfList("stack", {ids, rows}, {{"axis", 1}}, "Y");
  return Expr::OfList("stack", Expr::Inputs(t, "X"), {}, "Y")
      .Into("gather_nd", "X", {{"Index", {coordinates.name()}}})
      .WriteTo("Out");
}

absl::Status TranslatePutAlongAxis(Translation& t) {
  const std::string rule = t.Text("Reduce", "assign");
  const bool multiplies = rule == "mul" || rule == "multiply";
  const bool adds = rule == "add" || rule == "mean";
  LODE_REQUIRE(adds || multiplies || rule == "assign" || rule == "amin" || rule == "amax",
               "attribute 'Reduce' is '", rule,
               "': expected one of 'assign', 'add', 'mul', 'multiply', 'mean', 'amin', 'amax'");
  const auto put = [&](const Expr& into, const Expr& values, const std::string& how) {
    return into.Into("put_along_axis", "Input",
                     {{"Index", {t.Input("Index")}}, {"Value", {values.name()}}},
                     {{"Axis", t.Integer("Axis", 0)}, {"Reduce", how}}, "Result");
  };
  const auto combine = [&](Expr into, const Expr& values) {
    // What is there gives way to a value that does not change the result.
    if (t.Integer("Include_self", 1) == 0)
      into = put(into, adds || multiplies ? values.Filled(multiplies) : values, "assign");
    return put(into, values, adds ? "add" : rule);
  };
  const Expr input = Expr::Input(t, "Input");
  const Expr values = Expr::Input(t, "Value");
  const Expr result = combine(input, values);
  return (rule == "mean" ? result / combine(input.Filled(1), values.Filled(1)) : result)
      .WriteTo("Result");
}

absl::Status TranslateUniqueWithCounts(Translation& t) {
  OpDesc unique = t.op();
  unique.type = "unique";
  if (auto counts = unique.outputs.extract("Count")) unique.outputs["Counts"] = counts.mapped();
  t.Emit(unique);
  return absl::OkStatus();
}

}  // namespace lode::kernels
