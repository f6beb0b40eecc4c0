#include <algorithm>

#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Dropout(const Tensor& x, const char* implementation, SourceLocation where = {}) {
  return OpTest("dropout", where)
      .Input("X", x)
      .Attr("dropout_prob", 0.75f)
      .Attr("dropout_implementation", implementation);
}

TEST(Dropout, InInference) {
  const Tensor x = Ragged({{0, 2}}, {2}, {4, -8});
  Dropout(x, "upscale_in_train").Attr("is_test", true).Expect(x);
  Dropout(x, "downgrade_in_infer").Attr("is_test", true).Expect(Ragged({{0, 2}}, {2}, {1, -2}));
}

TEST(Dropout, InTrainingKeepsItsShare) {
  const Tensor ones = Random({4000}, 0, 1, 1);
  for (const auto& [implementation, kept] :
       {std::pair("upscale_in_train", 4.0f), std::pair("downgrade_in_infer", 1.0f)}) {
    const Tensor out = Dropout(ones, implementation).Attr("fix_seed", true).Run({"Out"})[0];
    const auto count = std::ranges::count(out.values<float>(), kept);
    EXPECT_NEAR(count, 1000, 100);
    EXPECT_EQ(std::ranges::count(out.values<float>(), 0.0f), 4000 - count);
  }
}

TEST(Dropout, TakesItsSeedAndProbabilityFromTensors) {
  const auto draw = [](int64_t seed) {
    return Dropout(Random({64}), "upscale_in_train")
        .Input("Seed", Vector<int64_t>({seed}))
        .Run({"Out"})[0];
  };
  EXPECT_FALSE(Near(draw(1), draw(2)));
  const Tensor out = OpTest("dropout")
                         .Input("X", Random({64}))
                         .Input("Seed", Vector<int64_t>({1}))
                         .VariableAttr("dropout_prob", Vector({0.75}))
                         .Attr("dropout_implementation", "upscale_in_train")
                         .Run({"Out"})[0];
  EXPECT_TRUE(Near(out, draw(1)));
}

TEST(Dropout, CanDropAll) {
  Dropout(Vector({1, 2}), "upscale_in_train").Attr("dropout_prob", 1.0f).Expect(Vector({0, 0}));
}

TEST(Dropout, RefusesABadProbability) {
  Dropout(Vector({1}), "upscale_in_train")
      .Attr("is_test", true)
      .Attr("dropout_prob", 2.0f)
      .ExpectError("dropout_prob is 2");
}

}  // namespace
}  // namespace lode::test
