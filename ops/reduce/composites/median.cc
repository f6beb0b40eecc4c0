#include "ops/elementwise/composites/expr.h"
#include "ops/reduce/args.h"

namespace lode::kernels {

absl::Status TranslateMedian(Translation& t) {
  const Expr x = Expr::Input(t, "X");
  const Expr::Ints axes = t.Integers("axis");
  const std::string mode = t.Text("mode", "avg");
  LODE_REQUIRE(axes.size() <= 1, "it has ", axes.size(), " axes, but takes one or none");
  LODE_REQUIRE(mode == "avg" || mode == "min", "mode is '", mode, "', but must be avg or min");
  const bool whole = axes.empty() || x.rank() == 0;
  Expr lines = whole ? x.Reshape({-1}) : x;
  if (mode == "avg" && !IsFloating(x.dtype())) lines = lines.Cast(DType::kFloat32);
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(whole ? 0 : axes[0], lines.rank()));
  const Expr order(t, t.Temporary());
  t.Emit({"argsort",
          {{"X", {lines.name()}}},
          {{"Out", {t.Temporary()}}, {"Indices", {order.name()}}},
          {{"axis", axis}}});
  // A line with a NaN has the first of those as its median.
  const Expr is_nan = lines.Then("isnan_v2");
  const Expr has_nan = is_nan.Then("reduce_any", {{"dim", Expr::Ints{axis}}, {"keep_dim", true}});
  const Expr first_nan =
      is_nan.Cast(DType::kInt32).Then("arg_max", {{"axis", axis}, {"keepdims", true}});
  const auto middle = [&](int rounding) {
    const Expr rank = (lines.Size(axis) + rounding)
                          .With("elementwise_floordiv", Expr::Constant(t, DType::kInt32, 2));
    return first_nan.Where(
        has_nan, order.Into("index_select", "X", {{"Index", {rank.name()}}}, {{"dim", axis}}));
  };
  const auto value_at = [&](const Expr& position) {
    return lines.Into("take_along_axis", "Input", {{"Index", {position.name()}}}, {{"Axis", axis}},
                      "Result");
  };
  const auto shaped = [&](const Expr& result) {
    if (t.Integer("keepdim", 0) == 0) return result.Squeeze({axis});
    return whole ? result.Reshape(Expr::Ints(x.rank(), 1)) : result;
  };
  const Expr lower = middle(-1);
  shaped(lower).WriteIfNamed("MedianIndex");
  if (mode == "min") return shaped(value_at(lower)).WriteTo("Out");
  return shaped(value_at(lower) * 0.5 + value_at(middle(0)) * 0.5).WriteTo("Out");
}

}  // namespace lode::kernels
