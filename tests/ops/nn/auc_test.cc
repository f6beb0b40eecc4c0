#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest AucOfFour(const Tensor& positives, const Tensor& negatives, int slide_steps) {
  return OpTest("auc")
      .Input("Predict", Dense({5, 1}, {0.1, 0.7, 0.6, 1, 0.9}))
      .Input("Label", Dense<int64_t>({5, 1}, {0, 0, 1, 1, -1}))
      .Input("StatPos", positives)
      .Input("StatNeg", negatives)
      .Attr("num_thresholds", 2)
      .Attr("slide_steps", slide_steps);
}

TEST(Auc, AddsToTheCountsAndHalvesTies) {
  AucOfFour(Vector<int64_t>({1, 0, 0}), Vector<int64_t>({0, 0, 0}), 0)
      .ExpectOutputs({{"AUC", Dense<double>({}, {4.0 / 6})},
                      {"StatPosOut", Vector<int64_t>({1, 1, 1})},
                      {"StatNegOut", Vector<int64_t>({1, 1, 0})}});
}

TEST(Auc, ForgetsTheOldestBatchOfItsWindow) {
  const Tensor earlier = Vector<int64_t>({5, 0, 0, 5, 0, 0, 1});
  AucOfFour(earlier, earlier, 1)
      .ExpectOutputs({{"AUC", Dense<double>({}, {3.5 / 4})},
                      {"StatPosOut", Vector<int64_t>({0, 1, 1, 0, 1, 1, 2})}});
}

TEST(Auc, LeavesOutABatchOfNoWeight) {
  const Tensor none = Vector<int64_t>({0, 0, 0});
  AucOfFour(none, none, 0)
      .Input("InsTagWeight", Vector({0}))
      .ExpectOutputs({{"AUC", Dense<double>({}, {0})}, {"StatPosOut", none}});
}

TEST(Auc, RefusesASmallState) {
  const Tensor none = Vector<int64_t>({0, 0, 0});
  AucOfFour(none, none, 1).ExpectError("needs room for 7 counts");
}

}  // namespace
}  // namespace lode::test
