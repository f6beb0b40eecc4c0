#include "ops/nn/args.h"
#include "ops/nn/composites/terms.h"

namespace lode::kernels {
namespace {

Expr HuberOf(const Expr& residual, double delta) {
  const Expr error = residual.Then("abs");
  const Expr near = error.With("elementwise_min", error.Filled(delta));
  return near * (error - near * 0.5);
}

}  // namespace

absl::Status TranslateHuberLoss(Translation& t) {
  const Expr residual = -DifferenceOfLikes(Expr::Input(t, "X"), Expr::Input(t, "Y"));
  residual.WriteIfNamed("Residual");
  return HuberOf(residual, t.Real("delta", 1)).WriteTo("Out");
}

absl::Status TranslateSmoothL1Loss(Translation& t) {
  const double sigma = t.Real("sigma", 1);
  LODE_REQUIRE(sigma != 0, "sigma is 0, but must not be");
  Expr difference = DifferenceOfLikes(Expr::Input(t, "X"), Expr::Input(t, "Y"));
  if (const auto weight = Expr::OptionalInput(t, "InsideWeight")) difference = difference * *weight;
  difference.WriteIfNamed("Diff");
  Expr terms = HuberOf(difference, 1 / (sigma * sigma)) * (sigma * sigma);
  if (const auto weight = Expr::OptionalInput(t, "OutsideWeight")) terms = terms * *weight;
  return terms.Then("flatten2").Sum({1}, /*keep=*/true).WriteTo("Out");
}

absl::Status TranslateSquaredL2Distance(Translation& t) {
  const Expr x = Expr::Input(t, "X").Then("flatten2");
  const Expr y = Expr::Input(t, "Y").Then("flatten2");
  const Expr difference = x - y;
  difference.WriteIfNamed("sub_result");
  return difference.Then("square").Sum({1}, /*keep=*/true).WriteTo("Out");
}

absl::Status TranslateHingeLoss(Translation& t) {
  const Expr logits = Expr::Input(t, "Logits");
  const Expr signs = DifferenceOfLikes(logits.Filled(1), Expr::Input(t, "Labels") * 2);
  return (logits * signs + 1).Then("relu").WriteTo("Loss");
}

absl::Status TranslateMarginRankLoss(Translation& t) {
  const Expr lead = DifferenceOfLikes(Expr::Input(t, "X1"), Expr::Input(t, "X2"));
  const Expr loss =
      DifferenceOfLikes(lead.Filled(t.Real("margin", 0)), lead * Expr::Input(t, "Label"))
          .Then("relu");
  loss.Then("sign").WriteIfNamed("Activated");
  return loss.WriteTo("Out");
}

absl::Status TranslateRankLoss(Translation& t) {
  const Expr label = Expr::Input(t, "Label");
  const auto scores = [&](const char* slot) {  // Any of the three may be a vector or a column.
    return Expr::Input(t, slot).Reshape(label.rank() == 1 ? Expr::Ints{-1} : Expr::Ints{-1, 1});
  };
  const Expr lead = DifferenceOfLikes(scores("Left"), scores("Right"));
  return lead.Into("sigmoid_cross_entropy_with_logits", "X", {{"Label", {label.name()}}})
      .WriteTo("Out");
}

absl::Status TranslateBprLoss(Translation& t) {
  const Expr x = Expr::Input(t, "X");
  const Expr label = Expr::Input(t, "Label");
  LODE_REQUIRE(label.rank() == x.rank(), "Label has rank ", label.rank(),
               ", but must have the rank of X, ", x.rank(), ", and a last size of 1");
  const Expr others = ClassNumbers(x).With("not_equal", label.Cast(DType::kInt64)).Cast(x.dtype());
  const Expr terms = SoftPlusOf(x + MinusLabelledScore(x, label, -1, INT32_MIN)) * others;
  return (terms.Sum({-1}, /*keep=*/true) / others.Sum({-1}, /*keep=*/true)).WriteTo("Y");
}

}  // namespace lode::kernels
