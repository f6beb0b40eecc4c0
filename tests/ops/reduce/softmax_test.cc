#include <cmath>

#include "tests/support/op_test.h"

namespace lode::test {
namespace {

TEST(Softmax, Values) {
  const Tensor x = Dense({2, 2}, {1000, 1000 + 1, -kInf, 1000 + 1});
  OpTest("softmax").Input("X", x).Expect(Dense({2, 2}, {0.2689414, 0.7310586, 0, 1}));
  OpTest("softmax").Input("X", x).Attr("axis", 0).Expect(Dense({2, 2}, {1, 0.5, 0, 0.5}));
  OpTest("softmax").Input("X", Dense({}, {3})).Expect(Dense({}, {1}));
  OpTest("softmax").Input("X", Iota({3, 0})).Expect(Iota({3, 0}));
  OpTest("softmax").Input("X", x).Attr("axis", 2).ExpectError("axis 2 is outside");
}

TEST(LogSoftmax, ClipsNothing) {
  OpTest("log_softmax").Input("X", Vector({0, 500})).Expect(Vector({-500, 0}));
  OpTest("log_softmax")
      .Input("X", Dense({2, 2}, {0, 1, 500, 1}))
      .Attr("axis", 0)
      .Expect(Dense({2, 2}, {-500, -0.6931472, 0, -0.6931472}));
}

TEST(Softmax, SumsToOneAlongLinesOfAnyLength) {
  for (const Shape& shape :
       {Shape{3, 17, 1}, Shape{2, 1100, 1}, Shape{2, 5, 530}, Shape{1, 40, 3}}) {
    for (const bool logarithm : {false, true}) {
      const Tensor out = OpTest(logarithm ? "log_softmax" : "softmax")
                             .Input("X", Random(shape, 0, -9, 9))
                             .Attr("axis", 1)
                             .Run({"Out"})[0];
      double total = 0;
      for (const float p : out.values<float>()) total += logarithm ? std::exp(p) : p;
      EXPECT_NEAR(total / (shape[0] * shape[2]), 1, 1e-5);
    }
  }
}

}  // namespace
}  // namespace lode::test
