#include "absl/strings/numbers.h"
#include "ops/elementwise/args.h"
#include "ops/elementwise/composites/expr.h"

namespace lode::kernels {
namespace {

// A 0-d float64, from the input `slot` or else from the attribute.
Expr ToleranceOf(Translation& t, const char* slot, const char* attr, const char* fallback) {
  if (const auto given = Expr::OptionalInput(t, slot))
    return given->Cast(DType::kFloat64).Reshape({});
  const std::string text = t.Text(attr, fallback);
  if (double value = 0; !absl::SimpleAtod(text, &value))
    t.Fail(Invalid(attr, " is '", text, "', but must be a number"));
  return {t, t.Emit("fill_constant", {},
                    {{"shape", Expr::Ints{}}, {"dtype", DType::kFloat64}, {"str_value", text}})};
}

Expr AllOf(const Expr& x) { return x.Then("reduce_all", {{"reduce_all", true}}); }

}  // namespace

absl::Status TranslateIsClose(Translation& t) {
  const Expr x = Expr::Input(t, "Input");
  const Expr y = Expr::Input(t, "Other");
  const auto both = [](const Expr& a, const Expr& b) { return a.With("logical_and", b); };
  // Paddle allows this much more, so that rounding does not decide a tie.
  constexpr double kSlack = 1e-15;
  const Expr allowed =
      y.Then("abs").Cast(DType::kFloat64) * ToleranceOf(t, "Rtol", "rtol", "1e-5") +
      ToleranceOf(t, "Atol", "atol", "1e-8") + kSlack;
  const Expr gap = (x - y).Then("abs");
  const Expr near = both(gap.With("less_equal", allowed.Cast(x.dtype())), gap.Then("isfinite_v2"));
  // For infinities. `equal` would not do, as it has a tolerance of its own.
  Expr close = near.With("logical_or", both(x.With("less_equal", y), x.With("greater_equal", y)));
  if (t.Integer("equal_nan", 0) != 0)
    close = close.With("logical_or", both(x.Then("isnan_v2"), y.Then("isnan_v2")));
  return (t.op().type == "allclose" ? AllOf(close) : close).WriteTo("Out");
}

absl::Status TranslateEqualAll(Translation& t) {
  const Expr x = Expr::Input(t, "X");
  const Expr y = Expr::Input(t, "Y");
  const int rank = x.rank();
  if (rank != y.rank()) return Expr::Constant(t, DType::kBool, 0).WriteTo("Out");
  if (rank == 0) return x.With("equal", y).WriteTo("Out");
  // The shapes may differ at run time, so only the box that both fill is compared.
  const Expr x_sizes = x.Sizes(0, rank);
  const Expr y_sizes = y.Sizes(0, rank);
  const SlotMap box = {{"Shape", {x_sizes.With("elementwise_min", y_sizes).name()}}};
  const auto cropped = [&](const Expr& whole) {
    return whole.Into("crop_tensor", "X", box,
                      {{"shape", Expr::Ints(rank, -1)}, {"offsets", Expr::Ints(rank, 0)}});
  };
  return AllOf(cropped(x).With("equal", cropped(y)))
      .With("logical_and", AllOf(x_sizes.With("equal", y_sizes)))
      .WriteTo("Out");
}

absl::Status TranslateOverflowTest(Translation& t) {
  const std::string test = t.op().type + "_v2";
  Expr found =
      Expr::Input(t, "X")
          .Then(test.c_str())
          .Then(test == "isfinite_v2" ? "reduce_all" : "reduce_any", {{"reduce_all", true}});
  // The versions of Paddle disagree on the result's dtype and rank.
  const VarDesc* declared = t.Declared(t.Output("Out"));
  if (declared != nullptr && declared->shape.rank() == 0)
    return found.Cast(declared->dtype).WriteTo("Out");
  return found.Reshape({1}).WriteTo("Out");
}

}  // namespace lode::kernels
