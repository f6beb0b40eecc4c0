#include <bit>
#include <vector>

#include "ops/nn/args.h"
#include "ops/nn/composites/terms.h"

namespace lode::kernels {
namespace {

// The rows of `table` that the ids name, in the ids' shape.
Expr RowsAt(const Expr& table, const Expr& ids) {
  return table.Into("gather_nd", "X", {{"Index", {ids.Unsqueeze({-1}).name()}}});
}

// For each example and each depth: the node, which is negative past the end, and the turn there.
struct TreePaths {
  Expr nodes;
  Expr turns;
};

// The binary digits of label + classes spell the way from the root, which is node 0, to the label.
absl::StatusOr<TreePaths> CompleteTreePaths(Translation& t) {
  const int64_t classes = t.Integer("num_classes", 2);
  LODE_REQUIRE(classes >= 2 && classes <= INT32_MAX, "num_classes is ", classes,
               ", but must be at least 2 and fit int32");
  Expr::Ints powers(std::bit_width(static_cast<uint64_t>(classes - 1)));
  for (size_t i = 0; i < powers.size(); ++i) powers[i] = int64_t{1} << i;
  const Expr divisors(t, t.Emit("assign_value", {},
                                {{"shape", Expr::Ints{std::ssize(powers)}},
                                 {"dtype", DType::kInt64},
                                 {"int64_values", powers}}));
  // With one shard, this only checks that each label is a class.
  const Expr label =
      Expr::Input(t, "Label")
          .Reshape({-1, 1})
          .Cast(DType::kInt64)
          .Then("shard_index", {{"index_num", classes}, {"nshards", 1}, {"shard_id", 0}});
  const Expr ancestors = (label + Expr::Constant(t, DType::kInt64, static_cast<double>(classes)))
                             .With("elementwise_floordiv", divisors);
  const Expr two = Expr::Constant(t, DType::kInt64, 2);
  return TreePaths{ancestors.With("elementwise_floordiv", two) + -1,
                   ancestors.With("elementwise_mod", two)};
}

}  // namespace

absl::Status TranslateNllLoss(Translation& t) {
  const std::string reduction = t.Text("reduction", "mean");
  LODE_REQUIRE(reduction == "none" || reduction == "sum" || reduction == "mean", "reduction is '",
               reduction, "', but must be 'mean', 'sum' or 'none'");
  const Expr x = Expr::Input(t, "X");
  const Expr label = Expr::Input(t, "Label");
  const int64_t ignored = t.Integer("ignore_index", -100);
  const Expr counted = label.With("not_equal", label.Filled(static_cast<double>(ignored)));
  Expr losses = MinusLabelledScore(x, label, 1, ignored);
  Expr shares = counted.Cast(x.dtype());
  if (const auto weight = Expr::OptionalInput(t, "Weight")) {
    shares = shares * RowsAt(*weight, label.Where(counted, label.Filled(0)));
    losses = losses * shares;
  }
  const Expr total = shares.Sum();
  (reduction == "none" ? total.Filled(0) : total).WriteIfNamed("Total_weight");
  if (reduction != "none") losses = losses.Sum();
  if (reduction == "mean") losses = losses / total.Where(total.Cast(DType::kBool), total.Filled(1));
  return losses.WriteTo("Out");
}

absl::Status TranslateLabelSmooth(Translation& t) {
  const Expr x = Expr::Input(t, "X");
  const double epsilon = t.Real("epsilon", 0);
  const std::optional<Expr> given = Expr::OptionalInput(t, "PriorDist");
  const Expr prior = given ? given->Reshape({-1}) : x.Size(-1).Cast(x.dtype()).Then("reciprocal");
  return (x * (1 - epsilon) + prior * epsilon).WriteTo("Out");
}

absl::Status TranslateSigmoidFocalLoss(Translation& t) {
  const Expr x = Expr::Input(t, "X");
  const Expr label = Expr::Input(t, "Label").Cast(DType::kInt64).Reshape({-1, 1});
  const double alpha = t.Real("alpha", 0.25);
  const Expr positive = (ClassNumbers(x) + 1).With("equal", label);
  const Expr doubt = (-x).Where(positive, x);  // The logit of the wrong answer.
  const Expr focus = (doubt.Then("logsigmoid") * t.Real("gamma", 2)).Then("exp");
  const Expr weight = x.Filled(alpha).Where(positive, x.Filled(1 - alpha)) *
                      label.With("not_equal", label.Filled(-1)).Cast(x.dtype());
  const Expr count = Expr::Input(t, "FgNum").Cast(x.dtype()).Reshape({1});
  return (focus * SoftPlusOf(doubt) * weight / count.With("elementwise_max", count.Filled(1)))
      .WriteTo("Out");
}

absl::Status TranslateTeacherStudentLoss(Translation& t) {
  const Expr x = Expr::Input(t, "X");
  const Expr label = Expr::Input(t, "Label");
  const auto at_least = [&](double bound) {
    return label.With("greater_equal", label.Filled(bound));
  };
  const Expr soft = SoftPlusOf(x);
  // A click and a score enter their two cross entropies only through their sum, which is the label.
  const Expr taught = soft * 2 - x * label;
  return taught.Where(at_least(0), (soft - x).Where(at_least(-1), soft)).WriteTo("Y");
}

absl::Status TranslateHierarchicalSigmoid(Translation& t) {
  constexpr float kLargestLogit = 40;  // Paddle's.
  const Expr x = Expr::Input(t, "X");
  const absl::StatusOr<TreePaths> paths =
      t.Inputs("PathTable").empty() && t.Inputs("PathCode").empty()
          ? CompleteTreePaths(t)
          : TreePaths{Expr::Input(t, "PathTable"), Expr::Input(t, "PathCode")};
  LODE_RETURN_IF_ERROR(paths.status());
  const Expr zeros = paths->nodes.Filled(0);
  const Expr on_path = paths->nodes.With("greater_equal", zeros)
                           .Cast(DType::kInt32)
                           .Then("cumprod", {{"dim", 1}})
                           .Cast(DType::kBool);
  const Expr nodes = paths->nodes.Where(on_path, zeros);
  Expr logits = RowsAt(Expr::Input(t, "W"), nodes).With("matmul_v2", x.Unsqueeze({-1})).Flatten(1);
  if (const auto bias = Expr::OptionalInput(t, "Bias"))
    logits = logits + RowsAt(bias->Reshape({-1}), nodes);
  logits = logits.Where(on_path, logits.Filled(0))
               .Then("clip", {{"min", -kLargestLogit}, {"max", kLargestLogit}});
  const Expr soft = SoftPlusOf(logits);
  soft.WriteIfNamed("PreOut");
  const Expr turns = paths->turns.Cast(DType::kBool).Cast(x.dtype());
  return (soft - logits * turns).Sum({1}, /*keep=*/true).WriteTo("Out");
}

absl::Status TranslateWeightedSigmoidLoss(Translation& t) {
  const Expr x = Expr::Input(t, "X");
  const Expr label = Expr::Input(t, "Label");
  const auto loss = [&](const Expr& logits, const Expr& truth) {
    return logits.Into("sigmoid_cross_entropy_with_logits", "X", {{"Label", {truth.name()}}},
                       t.op().attrs);
  };
  // The weighted term is the loss for a label of 1. Labels that are ignored stay so.
  const Expr ignored = label.Filled(static_cast<double>(t.Integer("ignore_index", -100)));
  const Expr ones = label.Filled(1).Where(label.With("not_equal", ignored), ignored);
  const Expr weighted = loss(t.Integer("weighs_signed_logits", 0) != 0 ? x : x.Then("abs"), ones);
  return (loss(x, label) + weighted * (Expr::Input(t, "pos_weight") + -1)).WriteTo("Out");
}

}  // namespace lode::kernels
