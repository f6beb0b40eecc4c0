// Terms that several losses share.
#pragma once

#include <cstdint>

#include "ops/elementwise/composites/expr.h"

namespace lode::kernels {

// log(1 + exp(x)), with no threshold beyond which it is x.
inline Expr SoftPlusOf(const Expr& x) { return -(-x).Then("logsigmoid"); }

// Minus the score of each label's class, or 0 for `ignored`. A label that is no class is an error.
inline Expr MinusLabelledScore(const Expr& scores, const Expr& label, int axis, int64_t ignored) {
  return scores.Into("softmax_with_cross_entropy", "Logits", {{"Label", {label.name()}}},
                     {{"axis", axis}, {"ignore_index", ignored}, {"log_probabilities", true}},
                     "Loss");
}

// The position of each element along the last axis, as int64.
inline Expr ClassNumbers(const Expr& scores) {
  return scores.Then("fill_any_like", {{"value", 1.0}, {"dtype", DType::kInt64}}).Then("cumsum") +
         -1;
}

// `x - y`, for inputs that must not be broadcast against each other.
inline Expr DifferenceOfLikes(const Expr& x, const Expr& y) { return Expr::OfList("sum", {x, -y}); }

}  // namespace lode::kernels
