#include <cmath>

#include "tests/support/op_test.h"

namespace lode::test {
namespace {

float SoftPlus(float x) { return std::log1p(std::exp(x)); }

TEST(DistanceLosses, AreSquaresNearZero) {
  const auto of = [](const char* type) {
    return OpTest(type).Input("X", Dense({1, 2}, {1, 5})).Input("Y", Dense({1, 2}, {1.1, 2}));
  };
  of("huber_loss")
      .Attr("delta", 2.0f)
      .ExpectOutputs({{"Out", Dense({1, 2}, {0.005, 4})}, {"Residual", Dense({1, 2}, {0.1, -3})}});
  of("smooth_l1_loss").Attr("sigma", 2.0f).Expect(Dense({1, 1}, {0.02 + 2.875}));
  of("smooth_l1_loss")
      .Input("InsideWeight", Dense({1, 2}, {0, 2}))
      .Input("OutsideWeight", Dense({1, 2}, {1, 3}))
      .Expect(Dense({1, 1}, {16.5}));
  of("squared_l2_distance").Expect(Dense({1, 1}, {9.01}));
  OpTest("huber_loss").Input("X", Iota({2, 1})).Input("Y", Iota({2})).ExpectError("shape");
}

TEST(RankingLosses, GrowAsTheWrongSideLeads) {
  const Tensor lead = Dense({2, 1}, {0.5, 3});
  const Tensor other = Dense({2, 1}, {1, 1});
  OpTest("hinge_loss")
      .Input("Logits", lead)
      .Input("Labels", Dense({2, 1}, {0, 1}))
      .Expect(Dense({2, 1}, {1.5, 0}));
  OpTest("margin_rank_loss")
      .Input("X1", lead)
      .Input("X2", other)
      .Input("Label", other)
      .Attr("margin", 0.25f)
      .ExpectOutputs({{"Out", Dense({2, 1}, {0.75, 0})}, {"Activated", Dense({2, 1}, {1, 0})}});
  OpTest("rank_loss")
      .Input("Left", lead)
      .Input("Right", other)
      .Input("Label", Vector({0, 1}))
      .Expect(Vector({SoftPlus(-0.5), SoftPlus(-2)}));
  const auto bpr = OpTest("bpr_loss").Input("X", Dense({1, 3}, {1, 2, 4}));
  OpTest(bpr)
      .Input("Label", Dense<int64_t>({1, 1}, {1}))
      .Expect(Dense({1, 1}, {(SoftPlus(-1) + SoftPlus(2)) / 2}));
  OpTest(bpr).Input("Label", Dense<int64_t>({1, 1}, {3})).ExpectError("outside the 3 classes");
}

TEST(NllLoss, WeighsAndIgnoresLabels) {
  const auto loss = [](const std::vector<int64_t>& labels) {
    return OpTest("nll_loss")
        .Input("X", Dense({3, 2}, {-1, -2, -3, -4, -5, -6}))
        .Input("Label", Vector<int64_t>(labels));
  };
  loss({1, -100, 0}).Attr("reduction", "none").Expect(Vector({2, 0, 5}));
  loss({1, -100, 0})
      .Input("Weight", Vector({1, 3}))
      .ExpectOutputs({{"Out", Dense({}, {2.75})}, {"Total_weight", Dense({}, {4})}});
  loss({1, 1, 1}).Attr("ignore_index", 1).Expect(Dense({}, {0}));
  loss({1, -1, 0}).ExpectError("label -1");
}

TEST(LabelSmooth, BlendsWithAPrior) {
  const auto smooth =
      OpTest("label_smooth").Input("X", Dense({1, 2}, {0, 1})).Attr("epsilon", 0.5f);
  OpTest(smooth).Expect(Dense({1, 2}, {0.25, 0.75}));
  OpTest(smooth).Input("PriorDist", Dense({1, 2}, {0.8, 0.2})).Expect(Dense({1, 2}, {0.4, 0.6}));
}

TEST(SigmoidFocalLoss, CountsClassesFromOne) {
  const float cost = std::log(2.0F) / 4 / 2;
  OpTest("sigmoid_focal_loss")
      .Input("X", Dense({3, 2}, {0, 0, 0, 0, 0, 0}))
      .Input("Label", Dense<int32_t>({3, 1}, {2, 0, -1}))
      .Input("FgNum", Vector<int32_t>({2}))
      .Expect(Dense({3, 2}, {0.75f * cost, 0.25f * cost, 0.75f * cost, 0.75f * cost, 0, 0}));
}

TEST(TeacherStudentLoss, DecodesItsLabel) {
  const float no = SoftPlus(2);
  OpTest("teacher_student_sigmoid_loss")
      .Input("X", Dense({4, 1}, {2, 2, 2, 2}))
      .Input("Label", Dense({4, 1}, {-2, -1, 0.25, 1.25}))
      .Expect(Dense({4, 1}, {no, no - 2, 2 * no - 0.5f, 2 * no - 2.5f}));
}

TEST(HierarchicalSigmoid, FollowsEitherKindOfTree) {
  const auto tree = OpTest("hierarchical_sigmoid")
                        .Input("X", Dense({2, 1}, {1, 2}))
                        .Input("W", Dense({2, 1}, {1, -3}))
                        .Input("Bias", Dense({2, 1}, {0, 1}))
                        .Attr("num_classes", 3);
  const Tensor expected = Dense({2, 1}, {SoftPlus(-1) + SoftPlus(0), SoftPlus(2) + SoftPlus(5)});
  OpTest(tree).Input("Label", Vector<int64_t>({0, 2})).Expect(expected);
  OpTest(tree)
      .Input("Label", Vector<int64_t>({0, 0}))
      .Input("PathTable", Dense<int64_t>({2, 2}, {0, -1, 0, 1}))
      .Input("PathCode", Dense<int64_t>({2, 2}, {1, -1, 0, 1}))
      .Expect(expected);
  OpTest(tree).Input("Label", Vector<int64_t>({0, 3})).ExpectError("id 3");
}

TEST(SigmoidCrossEntropy, WeighsTheTermThatEachPaddleDoes) {
  auto loss = OpTest("sigmoid_cross_entropy_with_logits")
                  .Input("X", Vector({-1, 1}))
                  .Input("Label", Vector({0.25, -100}))
                  .Input("pos_weight", Vector({3, 3}));
  loss.Expect(Vector({0.25f + 3 * SoftPlus(-1), 0}));
  loss.Attr("weighs_signed_logits", true).Expect(Vector({-0.75f + 3 * SoftPlus(1), 0}));
}

TEST(SoftmaxWithCrossEntropy, TakesNarrowLabels) {
  for (const DType dtype : {DType::kInt8, DType::kUInt8, DType::kInt16}) {
    OpTest("softmax_with_cross_entropy")
        .Input("Logits", Iota({2, 2}))
        .Input("Label", Converted(Dense({2, 1}, {0, 1}), dtype))
        .Expect(Dense({2, 1}, {SoftPlus(1), SoftPlus(-1)}));
  }
}

}  // namespace
}  // namespace lode::test
