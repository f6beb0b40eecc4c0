#include "ops/layers/operators.h"

#include "ops/ops.h"
#include "tests/ops/layers/run_built.h"

namespace lode::test {
namespace {

TEST(Operators, KeepEveryDigitOfANumberOrRefuseIt) {
  ProgramBuilder builder;
  constexpr int64_t kOdd = (int64_t{1} << 62) + 1;
  const Var ids = builder.Input("ids", {1}, DType::kInt64);
  EXPECT_EQ(RunBuilt(kOdd - ids, {{"ids", Vector<int64_t>({2})}}).values<int64_t>()[0], kOdd - 2);
  const Var tenth = ops::FillConstant(builder, {1}, {.dtype = DType::kFloat64, .value = 0.1});
  EXPECT_EQ(RunBuilt(tenth, {}).values<double>()[0], 0.1);
  EXPECT_FALSE((builder.Input("narrow", {1}, DType::kInt32) < kOdd).valid());
  EXPECT_ERROR(builder.status(), "is int32, which cannot hold");
}

TEST(Operators, KeepTheLoDWhicheverSideTheNumberIs) {
  ProgramBuilder builder;
  const Var x = builder.Input("x", {-1}, DType::kFloat32, 1);
  const auto expect = [](Var result, const Tensor& expected) {
    const Tensor got = RunBuilt(result, {{"x", Ragged({{0, 2}}, {2}, {2, 4})}});
    EXPECT_TRUE(Near(got, WithLoD(expected, {{0, 2}}))) << result.name();
  };
  expect(1 + x * x - 0.5, Vector({4.5, 16.5}));
  expect(10 - 2 * x, Vector({6, 2}));
  expect(8 / x + x / 4, Vector({4.5, 3}));
  expect(-x / x, Vector({-1, -1}));
  expect(x < 4, Vector<bool>({true, false}));
  expect(4 <= x, Vector<bool>({false, true}));
  expect(3 > x, Vector<bool>({true, false}));
  expect(x >= x, Vector<bool>({true, true}));
}

TEST(Operators, GiveNumbersTheDTypeOfTheVariable) {
  ProgramBuilder builder;
  const Var ids = builder.Input("ids", {-1}, DType::kInt64);
  EXPECT_TRUE(Near(RunBuilt((ids + 16'777'217) / 2, {{"ids", Vector<int64_t>({2})}}),
                   Vector<int64_t>({8'388'609})));
  EXPECT_FALSE((ids * 0.5 + 1).valid());
  EXPECT_ERROR(builder.status(), Cat("operators_test.cc:", __LINE__ - 1));
  EXPECT_ERROR(builder.status(), "cannot hold 0.5");
}

}  // namespace
}  // namespace lode::test
