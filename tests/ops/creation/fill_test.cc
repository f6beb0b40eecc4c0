#include <cmath>
#include <numeric>

#include "executor/plan.h"
#include "ops/ops.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Filling(DType dtype, const std::vector<int32_t>& shape) {
  return OpTest("fill_constant").Attr("dtype", dtype).Ints("shape", shape);
}

TEST(FillConstant, FillsEveryDType) {
  for (const DType dtype : kAllDTypes) {
    Filling(dtype, {37})
        .Attr("value", 3.0f)
        .Expect(Converted(Vector(std::vector(37, 3.0f)), dtype));
  }
  Filling(DType::kFloat32, {}).Attr("value", -1.5f).Expect(Dense({}, {-1.5}));
  Filling(DType::kFloat32, {2, 0}).Expect(Iota({2, 0}));
}

TEST(FillConstant, PrefersExactText) {
  Filling(DType::kInt64, {1})
      .Attr("str_value", "9007199254740993")
      .Expect(Vector<int64_t>({9007199254740993}));
  Filling(DType::kInt32, {1}).Attr("str_value", "2.0").Expect(Vector<int32_t>({2}));
  Filling(DType::kFloat32, {1}).Attr("str_value", "-inf").Expect(Vector({-kInf}));
  Filling(DType::kFloat32, {1}).Attr("str_value", "three").ExpectError("must be a number");
}

TEST(FillConstant, TakesShapeAndValueFromTensors) {
  Filling(DType::kInt64, {})
      .Input("ShapeTensor", Vector<int32_t>({2, 1}))
      .Input("ValueTensor", Vector<int64_t>({INT64_MAX - 1}))
      .Expect(Dense<int64_t>({2, 1}, {INT64_MAX - 1, INT64_MAX - 1}));
  Filling(DType::kFloat32, {})
      .Input("ShapeTensorList", Vector<int32_t>({-1}))
      .ExpectError("negative");
  Filling(DType::kFloat32, {1}).Input("ValueTensor", Iota({2})).ExpectError("one number");
  Filling(DType::kFloat32, {INT32_MAX, INT32_MAX}).ExpectError("too large");
}

TEST(FillConstantBatchSizeLike, CountsRowsOrSequences) {
  const auto like = [](const Tensor& input) {
    return OpTest("fill_constant_batch_size_like")
        .Input("Input", input)
        .Ints("shape", {-1, 1})
        .Attr("value", 2.0f);
  };
  like(Iota({3, 2})).Expect(Dense({3, 1}, {2, 2, 2}));
  like(Iota({3, 2})).Attr("input_dim_idx", 1).Expect(Dense({2, 1}, {2, 2}));
  like(WithLoD(Iota({3, 2}), {{0, 3, 3}})).Expect(Dense({2, 1}, {2, 2}));
  like(Iota({3})).Attr("input_dim_idx", 1).ExpectError("input_dim_idx 1");
  like(Iota({3})).Attr("output_dim_idx", 2).ExpectError("output_dim_idx 2");
}

TEST(FillAnyLike, KeepsShapeAndLoD) {
  const Tensor x = Ragged({{0, 2}}, {2}, {5, 6});
  OpTest("fill_zeros_like").Input("X", x).Expect(Ragged({{0, 2}}, {2}, {0, 0}));
  OpTest("fill_any_like")
      .Input("X", x)
      .Attr("value", 7.0f)
      .Attr("dtype", DType::kInt32)
      .Expect(Ragged<int32_t>({{0, 2}}, {2}, {7, 7}));
}

TEST(AssignValue, ReadsEachKindOfList) {
  const auto values = [](DType dtype, int count) {
    return OpTest("assign_value").Attr("dtype", dtype).Ints("shape", {count});
  };
  std::vector<float> many(1500);
  std::iota(many.begin(), many.end(), 0);
  values(DType::kFloat32, 1500).Floats("fp32_values", many).Expect(Iota({1500}));
  values(DType::kBool, 2).Ints("bool_values", {1, 0}).Expect(Vector<bool>({true, false}));
  values(DType::kInt64, 1)
      .Attr("values", std::vector{INT64_MAX})
      .Expect(Vector<int64_t>({INT64_MAX}));
  values(DType::kInt32, 3).Ints("int32_values", {1}).ExpectError("1 constants, but shape [3]");
}

TEST(ShapeOf, GivesSizesAndTheirProduct) {
  OpTest("shape").Input("Input", Iota({2, 0, 3})).Expect(Vector<int32_t>({2, 0, 3}));
  OpTest("shape").Input("Input", Iota({})).Expect(Vector<int32_t>({}));
  OpTest("size").Input("Input", Iota({2, 3})).Expect(Dense<int64_t>({}, {6}));
}

TEST(IsEmpty, LooksAtTheSizes) {
  OpTest("is_empty").Input("X", Iota({2, 0})).Expect(Dense<bool>({}, {true}));
  OpTest("is_empty").Input("X", Iota({})).Expect(Dense<bool>({}, {false}));
}

struct Moments {
  explicit Moments(const Tensor& tensor) {
    for (const double value : tensor.values<float>()) {
      mean += value / tensor.numel();
      squares += value * value / tensor.numel();
      least = std::min(least, value);
      most = std::max(most, value);
    }
  }
  double deviation() const { return std::sqrt(squares - mean * mean); }

  double mean = 0;
  double squares = 0;
  double least = kInf;
  double most = -kInf;
};

// Run also checks that every path, with any number of threads, draws the same.
Tensor Draw(OpTest op, int seed = 7) {
  return op.Ints("shape", {20000}).Attr("seed", seed).Run({"Out"})[0];
}

TEST(Random, HasTheDistributionAskedFor) {
  const Moments uniform(Draw(OpTest("uniform_random").Attr("min", 1.0f).Attr("max", 4.0f)));
  EXPECT_NEAR(uniform.mean, 2.5, 0.03);
  EXPECT_NEAR(uniform.deviation(), std::sqrt(0.75), 0.03);
  EXPECT_TRUE(uniform.least >= 1 && uniform.most < 4);

  const Moments normal(Draw(OpTest("gaussian_random").Attr("mean", -1.0f).Attr("std", 2.0f)));
  EXPECT_NEAR(normal.mean, -1, 0.06);
  EXPECT_NEAR(normal.deviation(), 2, 0.06);

  const Moments truncated(Draw(OpTest("truncated_gaussian_random")));
  EXPECT_NEAR(truncated.deviation(), 0.88, 0.03);
  EXPECT_TRUE(truncated.least >= -2 && truncated.most <= 2);
}

TEST(Random, DiffersBySeedAndWithoutOne) {
  EXPECT_FALSE(Near(Draw(OpTest("uniform_random"), 1), Draw(OpTest("uniform_random"), 2)));
  ProgramBuilder builder;
  const Plan plan = Must(Plan::Compile(Must(builder.Build({ops::UniformRandom(builder, {16})}))));
  Scope scope;
  ASSERT_OK(RunOnce(builder.startup(), scope));
  EXPECT_FALSE(Near(Must(plan.Run(scope))[0], Must(plan.Run(scope))[0]));
  OpTest("uniform_random").Ints("shape", {1}).Attr("dtype", DType::kInt32).ExpectError("float32");
}

TEST(RandomRows, ChecksItsShareOfTheTable) {
  const auto rows = [](const std::vector<int64_t>& shape, int64_t rank, int64_t ranks) {
    return OpTest("random_rows").Attr("shape", shape).Attr("rank", rank).Attr("ranks", ranks);
  };
  rows({2, 2}, -1, 2).ExpectError("no rank -1");
  rows({2, 2}, 0, INT64_MAX).ExpectError("too large");
  rows({int64_t{1} << 43, 0}, 0, 1).Expect(Dense({int64_t{1} << 43, 0}, {}));
}

}  // namespace
}  // namespace lode::test
