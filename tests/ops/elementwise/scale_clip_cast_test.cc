#include "tests/support/op_test.h"

namespace lode::test {
namespace {

TEST(Scale, Values) {
  const auto scale = [](const Tensor& x) {
    return OpTest("scale").Input("X", x).Attr("scale", 2.5f).Attr("bias", 1.5f);
  };
  scale(Vector({2, -kInf})).Expect(Vector({6.5, -kInf}));
  scale(Vector({2})).Attr("bias_after_scale", false).Expect(Vector({8.75}));
  scale(Vector({2})).Input("ScaleTensor", Vector({10})).Expect(Vector({21.5}));
  scale(Vector<int64_t>({(1LL << 60) + 1})).Expect(Vector<int64_t>({(1LL << 61) + 3}));
  OpTest("scale").Input("X", Ragged({{0, 1}}, {1}, {4})).Expect(Ragged({{0, 1}}, {1}, {4}));
}

TEST(Clip, Values) {
  const auto clip = [](const Tensor& x) { return OpTest("clip").Input("X", x).Attr("min", -1.0f); };
  clip(Vector({-2, 0.5, 2, kNaN})).Attr("max", 1.0f).Expect(Vector({-1, 0.5, 1, kNaN}));
  clip(Vector({-2, 5})).Input("Min", Vector({0})).Input("Max", Vector({3})).Expect(Vector({0, 3}));
  clip(Vector<int64_t>({-5, INT64_MAX})).Expect(Vector<int64_t>({-1, INT64_MAX}));
  clip(Vector<int32_t>({INT32_MAX}))
      .Attr("max", 2147483648.0f)
      .Expect(Vector<int32_t>({INT32_MAX}));
  clip(Vector({0})).Attr("max", -2.0f).ExpectError("must not exceed max");
}

TEST(Sum, AddsAnyNumberOfTerms) {
  OpTest sum("sum");
  for (int terms = 1; terms <= 10; ++terms) {
    sum.Input("X", Ragged({{0, 2}}, {2}, {1, -2}));
    sum.Expect(Ragged({{0, 2}}, {2}, {1.0f * terms, -2.0f * terms}));
  }
  sum.Input("X", Vector({1})).ExpectError("shapes [2] and [1]");
}

TEST(Cast, Values) {
  const auto cast = [](const Tensor& x, DType dtype) {
    return OpTest("cast").Input("X", x).Attr("out_dtype", dtype);
  };
  cast(Vector({-1.9, 2.9, kNaN}), DType::kInt32).Expect(Vector<int32_t>({-1, 2, INT32_MIN}));
  cast(Vector({0, 0.1, kNaN}), DType::kBool).Expect(Vector<bool>({false, true, true}));
  cast(Vector<int64_t>({257, -1}), DType::kUInt8).Expect(Vector<uint8_t>({1, 255}));
  cast(Ragged<bool>({{0, 2}}, {2}, {true, false}), DType::kFloat32)
      .Expect(Ragged({{0, 2}}, {2}, {1, 0}));
}

TEST(Cast, ConvertsBetweenAllDTypes) {
  for (const DType from : kAllDTypes) {
    const Tensor x = Converted(Vector({0, 1, 100.25}), from);
    for (const DType to : kAllDTypes) {
      OpTest("cast").Input("X", x).Attr("out_dtype", to).Expect(Converted(x, to));
    }
  }
}

TEST(Where, Chooses) {
  const auto where = [](const Tensor& x, const Tensor& y) {
    return OpTest("where")
        .Input("Condition", Vector<bool>({true, false}))
        .Input("X", x)
        .Input("Y", y);
  };
  where(Vector({1, kNaN}), Vector({kNaN, 4})).Expect(Vector({1, 4}));
  where(Vector<int64_t>({1, 2}), Vector<int64_t>({3, 4})).Expect(Vector<int64_t>({1, 4}));
  where(Vector({1, 2}), Vector({3})).ExpectError("input Y has shape [1]");
  where(Vector({1, 2}), Vector<int32_t>({3, 4})).ExpectError("cast one of them");
}

TEST(Where, TakesAnyByteButZeroAsTrue) {
  const uint8_t bytes[] = {255, 0};
  OpTest("where")
      .Input("Condition", Must(Tensor::FromBytes(DType::kBool, {2}, bytes, 2)))
      .Input("X", Vector<int32_t>({1, 2}))
      .Input("Y", Vector<int32_t>({3, 4}))
      .Expect(Vector<int32_t>({1, 4}));
}

}  // namespace
}  // namespace lode::test
