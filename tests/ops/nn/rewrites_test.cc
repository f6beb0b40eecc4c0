#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "tests/support/rewrite_test.h"

namespace lode::test {
namespace {

Var RowMean(Var x) { return ops::ReduceMean(x, {.dim = {-1}, .keep_dim = true}); }

TEST(SimplifyDropout, LeavesNothingOrAScale) {
  RewriteTest test;
  const Var product = ops::Matmul(test.Feed(Random({3, 4})), test.Weight(Random({4, 5})));
  const Var unchanged =
      ops::Dropout(product, {.is_test = true, .dropout_implementation = "upscale_in_train"});
  test.ExpectKernels({ops::Relu(unchanged)}, {"linear"});
  test.ExpectKernels({ops::Dropout(ops::Sin(product), {.is_test = true})},
                     {"linear", "sin", "scale"});
}

TEST(RecognizeLayerNorm, InSeveralSpellings) {
  RewriteTest test;
  const Var x = test.Feed(Random({2, 3, 20}), 1);
  const Var scale = test.Weight(Random({20}, 1));
  const Var bias = test.Weight(Random({20}, 2));
  const Var centered = x - RowMean(x);
  const Var deviation = ops::Sqrt(RowMean(ops::Pow(centered, {.factor = 2})) + 0.01);
  test.ExpectKernels({centered / deviation * scale + bias}, {"layer_norm"});
  test.ExpectKernels({ops::Rsqrt(RowMean(centered * centered) + 0.01) * centered + bias},
                     {"layer_norm"});
  test.ExpectKernels({scale * (centered / ops::Sqrt(RowMean(ops::Square(x - RowMean(x)))))},
                     {"layer_norm"});
}

TEST(RecognizeLayerNorm, LeavesOtherAxes) {
  RewriteTest test;
  const Var x = test.Feed(Random({4, 4}));
  const Var centered = x - ops::ReduceMean(x, {.dim = {0}, .keep_dim = true});
  test.ExpectKernels(
      {centered / ops::Sqrt(RowMean(ops::Square(centered)))},
      {"reduce_mean", "elementwise_sub", "square", "reduce_mean", "sqrt", "elementwise_div"});
}

}  // namespace
}  // namespace lode::test
