#include "tests/support/op_test.h"

namespace lode::test {
namespace {

constexpr float kLn2 = 0.6931472;

TEST(CrossEntropy, Values) {
  const auto loss = [](const Tensor& label) {
    return OpTest("cross_entropy")
        .Input("X", Dense({2, 3}, {0.5, 0.25, 0.25, 0, 0.5, 0.5}))
        .Input("Label", label);
  };
  loss(Dense<int64_t>({2, 1}, {1, 0})).Expect(Dense({2, 1}, {2 * kLn2, 1e20}));
  loss(Vector<int32_t>({0, -100})).Expect(Vector({kLn2, 0}));
  loss(Dense({2, 3}, {0.5, 0.5, 0, 0, 1, 0}))
      .Attr("soft_label", true)
      .Expect(Dense({2, 1}, {1.5 * kLn2, kLn2}));
  loss(Dense<int64_t>({2, 1}, {0, 3}))
      .ExpectError("label 3 at position 1 is outside the 3 classes");
  loss(Dense<int64_t>({1, 1}, {0})).ExpectError("input Label has shape [1, 1]");
  loss(Dense({2, 1}, {0, 0})).ExpectError("unless soft_label is set");
}

TEST(SoftmaxWithCrossEntropy, Values) {
  const auto loss = [](const Tensor& logits, const Tensor& label) {
    return OpTest("softmax_with_cross_entropy").Input("Logits", logits).Input("Label", label);
  };
  const Tensor logits = Dense({2, 2}, {0, 500, 0, 0});
  loss(logits, Dense<int64_t>({2, 1}, {0, 1}))
      .ExpectOutputs(
          {{"Loss", Dense({2, 1}, {500, kLn2})}, {"Softmax", Dense({2, 2}, {0, 1, 0.5, 0.5})}});
  loss(logits, Dense({2, 2}, {1, 0.5, 0, 0.5}))
      .Attr("axis", 0)
      .Attr("soft_label", true)
      .Expect(Dense({1, 2}, {kLn2, 250}));
  loss(Ragged({{0, 1}}, {1, 2}, {0.5, 0.5}), Dense<int64_t>({1, 1}, {1}))
      .Attr("use_softmax", false)
      .Expect(Ragged({{0, 1}}, {1, 1}, {kLn2}));
}

TEST(SigmoidCrossEntropy, Values) {
  const auto loss = [] {
    return OpTest("sigmoid_cross_entropy_with_logits")
        .Input("X", Vector({0, -500, 3}))
        .Input("Label", Vector({1, 1, -100}));
  };
  loss().Expect(Vector({kLn2, 500, 0}));
  loss().Attr("normalize", true).Expect(Vector({kLn2 / 2, 250, 0}));
}

TEST(LogLoss, Values) {
  const auto loss = [](const Tensor& labels) {
    return OpTest("log_loss")
        .Input("Predicted", Dense({2, 1}, {0, 0.75}))
        .Input("Labels", labels)
        .Attr("epsilon", 0.25f);
  };
  loss(Dense({2, 1}, {1, 0})).Expect(Dense({2, 1}, {2 * kLn2, kLn2}));
  loss(Vector({1, 0})).ExpectError("input Labels has shape [2]");
}

TEST(CosSim, Values) {
  const auto similarity = [](const Tensor& y) {
    return OpTest("cos_sim").Input("X", Dense({2, 2}, {3, 4, -2, 0})).Input("Y", y);
  };
  similarity(Dense({2, 2}, {6, 8, 0, 1})).Expect(Dense({2, 1}, {1, 0}));
  similarity(Dense({1, 2}, {2, 0}))
      .ExpectOutputs({{"Out", Dense({2, 1}, {0.6, -1})},
                      {"XNorm", Dense({2, 1}, {5, 2})},
                      {"YNorm", Dense({1, 1}, {2})}});
  similarity(Iota({3, 2})).ExpectError("input Y has shape [3, 2]");
}

TEST(SoftmaxWithCrossEntropy, LinesOfAnyLength) {
  for (const int64_t classes : {1, 19, 600}) {
    const auto loss = [&](const Tensor& label) {
      return OpTest("softmax_with_cross_entropy")
          .Input("Logits", Random({3, classes}, 0, -4, 4))
          .Input("Label", label);
    };
    const Tensor hard = Vector<int32_t>({0, -100, static_cast<int32_t>(classes - 1)});
    EXPECT_EQ(loss(hard).Run({"Loss"})[0].values<float>()[1], 0);
    loss(hard).Run({"Loss", "Softmax"});
    loss(Random({3, classes}, 1, 0, 2.0F / classes)).Attr("soft_label", true).Run({"Loss"});
    loss(Vector<int64_t>({0, classes, 0})).ExpectError("at position 1 is outside");
  }
}

TEST(BceLoss, Values) {
  OpTest("bce_loss")
      .Input("X", Vector({0.5, 0.75, 0, 1}))
      .Input("Label", Vector({0.25, 0, 1, 1}))
      .Expect(Vector({kLn2, 2 * kLn2, 100, 0}));
}

TEST(KldivLoss, LeavesOutTargetsOfZero) {
  const auto loss = [](const char* reduction) {
    return OpTest("kldiv_loss")
        .Input("X", Dense({2, 2}, {-2 * kLn2, -kLn2, -3, -kLn2}))
        .Input("Target", Dense({2, 2}, {0.5, 0.5, -1, 1}))
        .Attr("reduction", reduction);
  };
  loss("none").ExpectOutputs({{"Loss", Dense({2, 2}, {kLn2 / 2, 0, 0, kLn2})}});
  loss("sum").ExpectOutputs({{"Loss", Dense({}, {1.5F * kLn2})}});
  loss("mean").ExpectOutputs({{"Loss", Dense({}, {1.5F * kLn2 / 4})}});
  loss("batchmean").ExpectOutputs({{"Loss", Dense({}, {1.5F * kLn2 / 2})}});
}

TEST(KldivLoss, TakesLogarithmsOfTargets) {
  OpTest("kldiv_loss")
      .Input("X", Vector({-2 * kLn2}))
      .Input("Target", Vector({-kLn2}))
      .Attr("log_target", true)
      .ExpectOutputs({{"Loss", Dense({}, {kLn2 / 2})}});
}

TEST(Accuracy, CountsRowsThatHoldTheirLabel) {
  const auto accuracy = [](const Tensor& label) {
    return OpTest("accuracy")
        .Input("Out", Iota({4, 2}))
        .Input("Indices", Dense<int64_t>({4, 2}, {0, 1, 2, 1, 0, 2, 1, 0}))
        .Input("Label", label);
  };
  accuracy(Dense<int64_t>({4, 1}, {1, 2, 1, 0}))
      .ExpectOutputs({{"Accuracy", Dense({}, {0.75})},
                      {"Correct", Dense<int32_t>({}, {3})},
                      {"Total", Dense<int32_t>({}, {4})}});
  accuracy(Vector<int32_t>({1, 2, 1})).ExpectError("input Label has shape [3]");
}

}  // namespace
}  // namespace lode::test
