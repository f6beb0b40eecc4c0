#include <random>

#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Pair(const char* type, const Tensor& x, const Tensor& y, SourceLocation where = {}) {
  return OpTest(type, where).Input("X", x).Input("Y", y);
}

TEST(Binary, Floats) {
  const Tensor x = Vector({7, -7, 2});
  const Tensor y = Vector({2, 2, -4});
  Pair("elementwise_add", x, y).Expect(Vector({9, -5, -2}));
  Pair("elementwise_sub", x, y).Expect(Vector({5, -9, 6}));
  Pair("elementwise_mul", x, y).Expect(Vector({14, -14, -8}));
  Pair("elementwise_div", x, y).Expect(Vector({3.5, -3.5, -0.5}));
  Pair("elementwise_floordiv", x, y).Expect(Vector({3, -4, -1}));
  Pair("elementwise_mod", x, y).Expect(Vector({1, 1, -2}));
  Pair("elementwise_max", x, y).Expect(Vector({7, 2, 2}));
  Pair("elementwise_min", x, y).Expect(Vector({2, -7, -4}));
  Pair("elementwise_pow", x, y).Expect(Vector({49, 49, 0.0625}));
}

TEST(Binary, ExtremesPassNaNOn) {
  for (const char* type : {"elementwise_max", "elementwise_min"}) {
    Pair(type, Vector({kNaN, 1}), Vector({1, kNaN})).Expect(Vector({kNaN, kNaN}));
  }
}

TEST(Binary, FmaxAndFminPassOverNaN) {
  const Tensor x = Vector({kNaN, 1, 1});
  const Tensor y = Vector({2, kNaN, 2});
  Pair("elementwise_fmax", x, y).Expect(Vector({2, 1, 2}));
  Pair("elementwise_fmin", x, y).Expect(Vector({2, 1, 1}));
}

TEST(Binary, FloordivAgreesWithMod) {
  Pair("elementwise_floordiv", Vector({1, 1}), Vector({0.1, 0})).Expect(Vector({9, kInf}));
}

TEST(Binary, Integers) {
  const Tensor x = Vector<int32_t>({7, -7, 6, INT32_MIN});
  const Tensor y = Vector<int32_t>({2, 2, -4, -1});
  Pair("elementwise_add", x, y).Expect(Vector<int32_t>({9, -5, 2, INT32_MAX}));
  Pair("elementwise_div", x, y).Expect(Vector<int32_t>({3, -3, -1, INT32_MIN}));
  Pair("elementwise_floordiv", x, y).Expect(Vector<int32_t>({3, -4, -2, INT32_MIN}));
  Pair("elementwise_mod", x, y).Expect(Vector<int32_t>({1, 1, -2, 0}));
  Pair("bitwise_and", x, y).Expect(Vector<int32_t>({2, 0, 4, INT32_MIN}));
  Pair("bitwise_or", x, y).Expect(Vector<int32_t>({7, -5, -2, -1}));
  Pair("bitwise_xor", x, y).Expect(Vector<int32_t>({5, -5, -6, INT32_MAX}));
  Pair("elementwise_pow", Vector<int64_t>({3, 2, -1, 0}), Vector<int64_t>({39, -1, -3, 0}))
      .Expect(Vector<int64_t>({4'052'555'153'018'976'267, 0, -1, 1}));
}

TEST(Binary, Bools) {
  const Tensor x = Vector<bool>({true, true, false});
  const Tensor y = Vector<bool>({true, false, false});
  Pair("elementwise_add", x, y).Expect(x);
  Pair("elementwise_mul", x, y).Expect(y);
  Pair("bitwise_xor", x, y).Expect(Vector<bool>({false, true, false}));
}

TEST(Binary, RefusesIntegerDivisionByZero) {
  for (const char* type : {"elementwise_div", "elementwise_floordiv", "elementwise_mod"}) {
    Pair(type, Vector<int64_t>({1}), Vector<int64_t>({1, 0})).ExpectError("element 1 of Y is 0");
  }
}

TEST(Binary, BroadcastsFromAnAxis) {
  const Tensor expected = Dense({2, 2, 2}, {10, 11, 22, 23, 14, 15, 26, 27});
  Pair("elementwise_add", Iota({2, 2, 2}), Vector({10, 20})).Attr("axis", 1).Expect(expected);
  Pair("elementwise_add", Vector({10, 20}), Iota({2, 2, 2})).Attr("axis", -2).Expect(expected);
  Pair("elementwise_add", Iota({1, 2, 2}), Dense({2, 1}, {10, 20}))
      .Attr("axis", 2)
      .Expect(Dense({1, 2, 2}, {10, 21, 12, 23}));
  Pair("elementwise_sub", Dense({}, {1}), Dense({}, {3})).Expect(Dense({}, {-2}));
  Pair("elementwise_mul", Iota({0, 1}), Iota({3})).Expect(Iota({0, 3}));
}

// Element `index` of `x` broadcast to `shape`, of the same rank.
float BroadcastElement(const Tensor& x, const Shape& shape, int64_t index) {
  int64_t offset = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t position = index / shape.Product(axis + 1, shape.rank()) % shape[axis];
    offset = offset * x.shape()[axis] + position % x.shape()[axis];
  }
  return x.values<float>()[offset];
}

TEST(Binary, BroadcastsAnyAxes) {
  std::mt19937 random(1);
  for (int round = 0; round < 24; ++round) {
    Shape x_shape, y_shape, shape;
    // A GPU takes four elements at a time where the innermost axis allows.
    for (const int64_t size : {2, 3, 2, random() % 2 == 0 ? 19 : 20}) {
      const unsigned lacking = random() % 3;
      x_shape.Append(lacking == 0 ? 1 : size);
      y_shape.Append(lacking == 1 ? 1 : size);
      shape.Append(size);
    }
    const Tensor x = Random(x_shape, 1);
    const Tensor y = Random(y_shape, 2);
    std::vector<float> expected(shape.numel());
    for (int64_t i = 0; i < shape.numel(); ++i) {
      expected[i] = BroadcastElement(x, shape, i) - BroadcastElement(y, shape, i);
    }
    Pair("elementwise_sub", x, y).Expect(Dense(shape, expected));
  }
}

TEST(Binary, SharesLargeTensorsAmongThreads) {
  const Tensor x = Iota({3, 101, 499});
  Pair("elementwise_mul", x, Random({101, 1}, 0, 1, 1)).Expect(x);
  Pair("elementwise_mul", Dense({}, {1}), x).Expect(x);
}

TEST(Binary, KeepsTheLoDOfX) {
  Pair("elementwise_sub", Ragged({{0, 1, 2}}, {2, 1}, {5, 6}), Ragged({{0, 1, 2}}, {2, 1}, {1, 1}))
      .Expect(Ragged({{0, 1, 2}}, {2, 1}, {4, 5}));
}

TEST(Binary, RefusesWhatDoesNotPairUp) {
  Pair("elementwise_add", Iota({2, 3}), Iota({2})).ExpectError("[2, 3] and [2] do not broadcast");
  Pair("elementwise_add", Iota({2, 3}), Iota({3})).Attr("axis", 2).ExpectError("axis is 2");
  Pair("elementwise_add", Iota({2, 3}), Iota({3})).Attr("axis", -3).ExpectError("axis is -3");
  Pair("elementwise_add", Iota({1}), Vector<int64_t>({1})).ExpectError("cast one of them");
}

TEST(Compare, Values) {
  const Tensor x = Vector({1, 2, 3, kNaN, kInf});
  const Tensor y = Vector({2, 2, 2, kNaN, kInf});
  Pair("equal", x, y).Expect(Vector<bool>({false, true, false, false, true}));
  Pair("not_equal", x, y).Expect(Vector<bool>({true, false, true, true, false}));
  Pair("less_than", x, y).Expect(Vector<bool>({true, false, false, false, false}));
  Pair("less_equal", x, y).Expect(Vector<bool>({true, true, false, false, true}));
  Pair("greater_than", x, y).Expect(Vector<bool>({false, false, true, false, false}));
  Pair("greater_equal", x, y).Expect(Vector<bool>({false, true, true, false, true}));
  Pair("equal", Vector<int64_t>({INT64_MAX, INT64_MAX - 1}), Dense<int64_t>({}, {INT64_MAX}))
      .Expect(Vector<bool>({true, false}));
}

TEST(Compare, Logic) {
  const Tensor x = Dense<int32_t>({2, 1}, {0, 4});
  const Tensor y = Vector<int32_t>({0, 3});
  Pair("logical_and", x, y).Expect(Dense<bool>({2, 2}, {false, false, false, true}));
  Pair("logical_or", x, y).Expect(Dense<bool>({2, 2}, {false, true, true, true}));
  Pair("logical_xor", x, y).Expect(Dense<bool>({2, 2}, {false, true, true, false}));
}

TEST(Prelu, Modes) {
  const auto prelu = [](const char* mode, const std::vector<float>& slopes) {
    return OpTest("prelu")
        .Input("X", Dense({1, 2, 2}, {-1, -1, -1, 5}))
        .Weight("Alpha", Vector(slopes))
        .Attr("mode", mode);
  };
  prelu("all", {2}).Expect(Dense({1, 2, 2}, {-2, -2, -2, 5}));
  prelu("channel", {2, 3}).Expect(Dense({1, 2, 2}, {-2, -2, -3, 5}));
  prelu("channel", {2, 3}).Attr("data_format", "NHWC").Expect(Dense({1, 2, 2}, {-2, -3, -2, 5}));
  prelu("element", {1, 2, 3, 4}).Expect(Dense({1, 2, 2}, {-1, -2, -3, 5}));
  prelu("channel", {1, 2, 3}).ExpectError("needs 2 slopes");
}

TEST(Binary, BothSidesOfAnyOpMayBeStretched) {
  for (const char* type : {"elementwise_mul", "elementwise_div", "elementwise_mod",
                           "elementwise_max", "elementwise_fmin", "elementwise_pow"}) {
    const Tensor out =
        Pair(type, Random({2, 1, 5}, 1, 1, 3), Random({3, 1}, 2, 1, 3)).Run({"Out"})[0];
    EXPECT_EQ(out.shape(), Shape({2, 3, 5}));
    Pair(type, Random({3}, 1, 1, 3), Random({2, 3, 4}, 2, 1, 3)).Attr("axis", 1).Run({"Out"});
  }
}

}  // namespace
}  // namespace lode::test
