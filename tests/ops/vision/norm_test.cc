#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest StoredNorm(const Tensor& x, SourceLocation where = {}) {
  return OpTest("batch_norm", where)
      .Input("X", x)
      .Weight("Mean", Vector({1, 2}))
      .Weight("Variance", Vector({3, 15}))
      .Attr("epsilon", 1.0F);
}

TEST(BatchNorm, Values) {
  StoredNorm(Iota({2, 2})).Expect(Dense({2, 2}, {-0.5, -0.25, 0.5, 0.25}));
  StoredNorm(Iota({1, 2, 1, 2}))
      .Weight("Scale", Vector({2, 4}))
      .Weight("Bias", Vector({0, 10}))
      .Expect(Dense({1, 2, 1, 2}, {-1, 0, 10, 11}));
  StoredNorm(Iota({1, 1, 2, 2}))
      .Attr("data_layout", "NHWC")
      .Expect(Dense({1, 1, 2, 2}, {-0.5, -0.25, 0.5, 0.25}));
  StoredNorm(Iota({0, 2, 3})).Expect(Iota({0, 2, 3}));
}

TEST(BatchNorm, InTrainingUsesTheStatisticsOfTheBatch) {
  const Tensor x = Dense({2, 2}, {1, 10014, 3, 10010});
  const Tensor expected = Dense({2, 2}, {-1, 1, 1, -1});
  StoredNorm(x).Attr("epsilon", 0.0F).Attr("is_test", false).Expect(expected);
  StoredNorm(x).Attr("epsilon", 0.0F).Attr("trainable_statistics", true).Expect(expected);
  StoredNorm(Iota({1, 2}))
      .Attr("is_test", false)
      .Attr("use_global_stats", true)
      .Expect(Dense({1, 2}, {-0.5, -0.25}));
}

TEST(BatchNorm, InTrainingPassesALoneSampleThrough) {
  for (const Tensor& x : {Iota({1, 2}), Iota({0, 2, 3})}) {
    StoredNorm(x).Weight("Scale", Vector({2, 4})).Attr("is_test", false).Expect(x);
  }
}

TEST(BatchNorm, AllPathsAgreeInBothModes) {
  const auto check = [](const Shape& shape, const char* layout, int64_t channels) {
    for (const bool is_test : {false, true}) {
      OpTest("batch_norm")
          .Input("X", Random(shape, 1, 2, 4))
          .Weight("Mean", Random({channels}, 2, 2, 4))
          .Weight("Variance", Random({channels}, 3, 0.5, 1))
          .Weight("Scale", Random({channels}, 4))
          .Weight("Bias", Random({channels}, 5))
          .Attr("data_layout", layout)
          .Attr("is_test", is_test)
          .Within({1e-3, 1e-4})
          .Run({"Y"});
    }
  };
  check({5, 17}, "NCHW", 17);
  check({3, 2, 2, 5}, "NCHW", 2);
  check({3, 3, 8, 12}, "NCHW", 3);  // A GPU takes these two in fours, and sums them in parts.
  check({3, 4, 5, 8}, "NHWC", 8);
  check({3, 19, 19, 2}, "NHWC", 2);  // More pixels than are summed as floats.
}

TEST(BatchNorm, InTrainingMovesTheStoredStatistics) {
  const auto train = [](const Tensor& x) {
    return StoredNorm(x).Attr("is_test", false).Attr("momentum", 0.75F);
  };
  const auto expect = [](const OpTest& test, const Tensor& mean, const Tensor& variance) {
    test.ExpectOutputs({{"MeanOut", mean}, {"VarianceOut", variance}});
  };
  const Tensor x = Dense({2, 2}, {3, 4, 7, 8});
  expect(train(x), Vector({2, 3}), Vector({3.25, 12.25}));
  expect(train(x).Input("MomentumTensor", Vector({0})), Vector({5, 6}), Vector({4, 4}));
  expect(train(Iota({1, 2})), Vector({1, 2}), Vector({3, 15}));
}

TEST(BatchNorm, ChecksShapes) {
  StoredNorm(Iota({2, 3})).ExpectError("Mean");
  StoredNorm(Iota({2})).ExpectError("a channel axis");
}

TEST(GroupNorm, Values) {
  const auto norm = [](const Shape& shape, const std::vector<float>& x) {
    return OpTest("group_norm").Input("X", Dense(shape, x)).Attr("groups", 2).Attr("epsilon", 0.0F);
  };
  norm({1, 4, 1, 1}, {1, 3, 10014, 10010})
      .Weight("Scale", Vector({1, 2, 3, 4}))
      .Weight("Bias", Vector({0, 0, 0, 1}))
      .Expect(Dense({1, 4, 1, 1}, {-1, 2, 3, -3}));
  norm({1, 1, 2, 2}, {1, 9, 3, 5})
      .Attr("data_layout", "NHWC")
      .Expect(Dense({1, 1, 2, 2}, {-1, 1, 1, -1}));
  norm({1, 3, 1}, {1, 2, 3}).ExpectError("'groups' is 2");
  for (const char* layout : {"NCHW", "NHWC"}) {
    OpTest("group_norm")
        .Input("X", Random({2, 18, 9, 18}))
        .Weight("Bias", Random({18}))
        .Attr("groups", 3)
        .Attr("data_layout", layout)
        .Run({"Y"});
  }
}

// A GPU sums each channel of these in several parts.
TEST(GroupNorm, AllPathsAgreeOnLargeImages) {
  for (const bool last : {false, true}) {
    OpTest("group_norm")
        .Input("X", Random(last ? Shape{2, 17, 18, 6} : Shape{2, 6, 17, 18}))
        .Weight("Scale", Random({6}, 1))
        .Weight("Bias", Random({6}, 2))
        .Attr("groups", 2)
        .Attr("data_layout", last ? "NHWC" : "NCHW")
        .Run({"Y"});
  }
}

TEST(InstanceNorm, Values) {
  OpTest("instance_norm")
      .Input("X", Dense({2, 1, 2}, {1, 3, 8, 4}))
      .Weight("Scale", Vector({3}))
      .Attr("epsilon", 0.0F)
      .Expect(Dense({2, 1, 2}, {-3, 3, 3, -3}));
  OpTest("instance_norm")
      .Input("X", Iota({1, 2, 2}))
      .Weight("Bias", Vector({1}))
      .ExpectError("Bias");
}

}  // namespace
}  // namespace lode::test
