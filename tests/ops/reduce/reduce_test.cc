#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Reduce(const char* type, const Tensor& x, const std::vector<int32_t>& axes,
              SourceLocation where = {}) {
  return OpTest(type, where).Input("X", x).Ints("dim", axes);
}

TEST(Reduce, Values) {
  const Tensor x = Dense({2, 3}, {1, 2, 3, -4, 0, 7});
  Reduce("reduce_sum", x, {-1}).Expect(Vector({6, 3}));
  Reduce("reduce_mean", x, {0}).Attr("keep_dim", true).Expect(Dense({1, 3}, {-1.5, 1, 5}));
  Reduce("reduce_prod", x, {1}).Expect(Vector({6, 0}));
  Reduce("reduce_max", x, {}).Expect(Dense({}, {7}));
  Reduce("reduce_min", x, {1}).Attr("reduce_all", true).Expect(Dense({}, {-4}));
  Reduce("reduce_all", Converted(x, DType::kBool), {1}).Expect(Vector<bool>({true, false}));
  Reduce("reduce_any", Dense({2, 2}, {0, 0, 0, 3}), {1}).Expect(Vector<bool>({false, true}));
  Reduce("reduce_sum", Iota({2, 2, 2}), {2, 0}).Expect(Vector({10, 18}));
  Reduce("reduce_sum", Dense({}, {3}), {0}).Expect(Dense({}, {3}));
  OpTest("mean").Input("X", x).Expect(Dense({}, {1.5}));
}

TEST(Reduce, SumsWiden) {
  const Tensor large = Vector<int32_t>({INT32_MAX, 1});
  Reduce("reduce_sum", large, {}).Expect(Dense<int64_t>({}, {1LL << 31}));
  Reduce("reduce_sum", Vector<bool>({true, true}), {}).Expect(Dense<int64_t>({}, {2}));
  Reduce("reduce_sum", Vector({1.5, 1.5}), {})
      .Attr("out_dtype", DType::kInt32)
      .Expect(Dense<int32_t>({}, {2}));
  Reduce("reduce_sum", large, {}).Attr("out_dtype", DType::kBool).ExpectError("out_dtype is bool");
}

TEST(Reduce, OfNoElements) {
  Reduce("reduce_sum", Iota({2, 0}), {1}).Expect(Vector({0, 0}));
  Reduce("reduce_prod", Iota({0, 2}), {0}).Expect(Vector({1, 1}));
  Reduce("reduce_mean", Iota({0}), {0}).Expect(Dense({}, {kNaN}));
  Reduce("reduce_max", Iota({0, 2}), {1}).Expect(Vector({}));
  Reduce("reduce_max", Iota({0, 2}), {0}).ExpectError("at least one element");
  Reduce("reduce_mean", Vector<int32_t>({}), {0}).ExpectError("at least one element");
}

TEST(Reduce, LongAxes) {
  for (const Shape& shape :
       {Shape{3, 70, 1}, Shape{2, 70, 19}, Shape{1, 9000, 2}, Shape{1, 40000, 1}}) {
    const int64_t count = shape.numel();
    std::vector<float> values(count, 0.1);
    const auto results = [&](float most, float last) {
      std::vector<float> expected(shape[0] * shape[2], most);
      expected.back() = last;
      return Dense({shape[0], shape[2]}, expected);
    };
    Reduce("reduce_mean", Dense(shape, values), {1}).Expect(results(0.1, 0.1));
    values.back() = -3;
    Reduce("reduce_min", Dense(shape, values), {1}).Expect(results(0.1, -3));
    values[count - 1 - 40 * shape[2]] = kNaN;
    Reduce("reduce_max", Dense(shape, values), {1}).Expect(results(0.1, kNaN));
  }
}

TEST(Reduce, KeepsLoDWithTheRows) {
  const Tensor x = Ragged({{0, 1}}, {1, 2}, {1, 2});
  Reduce("reduce_sum", x, {1}).Expect(Ragged({{0, 1}}, {1}, {3}));
  Reduce("reduce_sum", x, {0}).Attr("keep_dim", true).Expect(Dense({1, 2}, {1, 2}));
}

TEST(Reduce, ChecksAxes) {
  OpTest("reduce_sum")
      .Input("X", Iota({2, 2, 2}))
      .VariableAttr("dim", Vector<int64_t>({0, 2}))
      .Expect(Vector({10, 18}));
  Reduce("reduce_sum", Iota({2, 2}), {2}).ExpectError("axis 2 is outside");
  Reduce("reduce_sum", Iota({2, 2}), {1, -1}).ExpectError("one axis twice");
}

TEST(PNorm, Orders) {
  const auto norm = [](float order) {
    return OpTest("p_norm").Input("X", Dense({2, 2}, {3, -4, 0, 2})).Attr("porder", order);
  };
  norm(2).Expect(Vector({5, 2}));
  norm(1).Attr("axis", 0).Attr("keepdim", true).Expect(Dense({1, 2}, {3, 6}));
  norm(0).Attr("asvector", true).Expect(Dense({}, {3}));
  norm(kInf).Expect(Vector({4, 2}));
  norm(-kInf).Expect(Vector({3, 0}));
}

TEST(Logsumexp, DoesNotOverflow) {
  OpTest("logsumexp")
      .Input("X", Dense({2, 2}, {1000, 1000, -kInf, -kInf}))
      .Ints("axis", {1})
      .Expect(Vector({1000.6931, -kInf}));
}

TEST(Norms, ThatAreOtherOps) {
  OpTest("norm")
      .Input("X", Dense({2, 2}, {3, -4, 0, 0}))
      .ExpectOutputs(
          {{"Out", Dense({2, 2}, {0.6, -0.8, 0, 0})}, {"Norm", Dense({2, 1}, {5, 1e-5})}});
  OpTest("squared_l2_norm").Input("X", Iota({2, 2})).Expect(Vector({14}));
}

TEST(Cumprod, Directions) {
  const auto cumprod = [] { return OpTest("cumprod").Input("X", Vector<int64_t>({2, 3, 4})); };
  cumprod().Expect(Vector<int64_t>({2, 6, 24}));
  cumprod().Attr("exclusive", true).Attr("reverse", true).Expect(Vector<int64_t>({12, 4, 1}));
}

TEST(Cumsum, Directions) {
  const auto cumsum = [] { return OpTest("cumsum").Input("X", Dense({2, 2}, {1, 2, 3, 4})); };
  cumsum().Expect(Dense({2, 2}, {1, 3, 3, 7}));
  cumsum().Attr("axis", 0).Attr("exclusive", true).Expect(Dense({2, 2}, {0, 0, 1, 2}));
  cumsum().Attr("flatten", true).Attr("reverse", true).Expect(Vector({10, 9, 7, 4}));
  cumsum().Attr("axis", 2).ExpectError("axis 2 is outside");
}

// A GPU cuts these lines into chunks, and those of the last shape's totals again.
TEST(Cumsum, PathsAgreeOnLongLines) {
  for (const Shape& shape : {Shape{2, 45, 1}, Shape{2, 2100, 1}, Shape{2, 1100, 2}}) {
    for (const int mode : {0, 1, 2, 3}) {
      const auto scan = [&](const char* type, const char* axis, const Tensor& x) {
        OpTest(type)
            .Input("X", x)
            .Attr(axis, 1)
            .Attr("exclusive", mode % 2 == 1)
            .Attr("reverse", mode >= 2)
            .Run({"Out"});
      };
      scan("cumsum", "axis", Random(shape));
      scan("cumsum", "axis", RandomIds(shape, 1000));
      scan("cumprod", "dim", Random(shape, 0, 0.99, 1.01));
    }
  }
}

TEST(Cumprod, PassesThroughZeros) {
  const Tensor x = Dense({4, 2}, {2, 0.5, 0, 3, 3, -1, 0.5, 2});
  for (const int flags : {0, 1, 2, 3}) {
    OpTest cumprod("cumprod");
    cumprod.Attr("exclusive", (flags & 1) != 0).Attr("reverse", (flags & 2) != 0);
    EXPECT_EQ(cumprod.Input("X", x).Attr("dim", 0).Run({"Out"})[0].shape(), x.shape());
  }
}

TEST(Reduce, ProductsWithZeros) {
  Reduce("reduce_prod", Dense({3, 3}, {2, 3, 4, 2, 0, 4, 0, 3, 0}), {1}).Expect(Vector({24, 0, 0}));
}

TEST(Reduce, AxesThatLieApart) {
  const Tensor x = Random({3, 2, 4, 2, 12}, 0, 0.9, 1.1);
  for (const char* type : {"reduce_mean", "reduce_prod", "reduce_amax", "reduce_amin"}) {
    EXPECT_EQ(Reduce(type, x, {0, 2, 4}).Run({"Out"})[0].shape(), Shape({2, 2}));
  }
  Reduce("reduce_sum", x, {1, 3}).Attr("out_dtype", DType::kFloat64).Run({"Out"});
  OpTest("logsumexp").Input("X", x).Ints("axis", {0, 4}).Run({"Out"});
  for (const float order : {0.5f, 1.f, 3.f, kInf, -kInf}) {
    OpTest("p_norm").Input("X", x).Attr("porder", order).Run({"Out"});
  }
}

}  // namespace
}  // namespace lode::test
