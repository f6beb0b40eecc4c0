#include "tests/ops/shape/by_position.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Slicing(const char* type, const Tensor& x, int axis, int start, int end) {
  return OpTest(type)
      .Input("Input", x)
      .Ints("axes", {axis})
      .Ints("starts", {start})
      .Ints("ends", {end});
}

OpTest Stepping(int start, int end, int step) {
  return Slicing("strided_slice", Iota({5}), 0, start, end).Ints("strides", {step});
}

TEST(Slice, BringsBoundsBackToTheTensor) {
  Slicing("slice", Iota({5}), 0, -2, INT32_MAX).Expect(Vector({3, 4}));
  Slicing("slice", Iota({5}), -1, -100, -3).Expect(Vector({0, 1}));
  Slicing("slice", Iota({5}), 0, 4, 2).Expect(Vector({}));
}

TEST(Slice, DropsAxes) {
  Slicing("slice", Iota({2, 3}), 1, 1, 2).Ints("decrease_axis", {1}).Expect(Vector({1, 4}));
  Slicing("slice", Iota({3}), 0, -1, 0).Ints("decrease_axis", {0}).Expect(Dense({}, {2}));
  Slicing("slice", Iota({3}), 0, 3, 4).Ints("decrease_axis", {0}).ExpectError("must take one");
}

TEST(Slice, KeepsTheLoDOfWholeRows) {
  const Tensor x = WithLoD(Iota({2, 2}), {{0, 2}});
  Slicing("slice", x, 1, 1, 2).Expect(Ragged({{0, 2}}, {2, 1}, {1, 3}));
  Slicing("slice", x, 0, 0, 2).Expect(Iota({2, 2}));
}

TEST(Slice, TakesBoundsFromTensors) {
  Slicing("slice", Iota({5}), 0, 0, 0)
      .Input("StartsTensor", Vector<int64_t>({1}))
      .Input("EndsTensorList", Dense<int32_t>({}, {3}))
      .Expect(Vector({1, 2}));
}

TEST(Slice, RefusesBadLists) {
  Slicing("slice", Iota({5}), 1, 0, 1).ExpectError("axis 1 is outside");
  Slicing("slice", Iota({5}), 0, 0, 1).Ints("ends", {}).ExpectError("needs one of each");
  Slicing("slice", Iota({}), 0, 0, 1).ExpectError("0-d");
  Stepping(0, 5, 0).ExpectError("none may be 0");
}

TEST(StridedSlice, StepsBothWays) {
  Stepping(1, 100, 2).Expect(Vector({1, 3}));
  Stepping(100, 0, -2).Expect(Vector({4, 2}));
  Stepping(2, -1, -1).Expect(Vector({2, 1, 0}));
  Stepping(-1, -100, -2).Expect(Vector({4, 2, 0}));
  Stepping(1, 3, -1).Expect(Vector({}));
  Stepping(3, 0, 1)
      .Attr("ends", std::vector{INT64_MIN})
      .Attr("strides", std::vector{INT64_MIN})
      .Expect(Vector({3}));
}

TEST(StridedSlice, EqualsPickingOneByOne) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 40; ++trial) {
    const Tensor x = Numbered(SmallRandomShape(random), kMovedDTypes[trial % 4]);
    std::vector<int32_t> axes, starts, ends, steps;
    Shape shape;
    for (const int64_t size : x.shape()) {
      axes.push_back(shape.rank());
      starts.push_back(random() % size);
      steps.push_back(std::array{1, 1, 2, -1, -3}[random() % 5]);
      ends.push_back(steps.back() > 0 ? 100 : -100);
      shape.Append((steps.back() > 0 ? size - 1 - starts.back() : starts.back()) /
                       std::abs(steps.back()) +
                   1);
    }
    OpTest("strided_slice")
        .Input("Input", x)
        .Ints("axes", axes)
        .Ints("starts", starts)
        .Ints("ends", ends)
        .Ints("strides", steps)
        .Expect(ByPosition(x, shape, [&](Shape at) {
          for (const int axis : axes) at[axis] = starts[axis] + at[axis] * steps[axis];
          return at;
        }));
  }
}

TEST(SetValue, BroadcastsConstants) {
  Slicing("set_value", Iota({2, 3}), 1, 0, 3)
      .Ints("steps", {2})
      .Ints("shape", {2})
      .Floats("fp32_values", {8, 9})
      .Expect(Dense({2, 3}, {8, 1, 9, 8, 4, 9}));
  Slicing("set_value", Iota({3}), 0, 1, 2)
      .Ints("shape", {2})
      .Floats("values", {1})
      .ExpectError("1 constants");
}

TEST(SetValue, BroadcastsATensor) {
  const auto set = [](int start, int end, const Tensor& value) {
    return Slicing("set_value", Iota({2, 3}), 1, start, end).Input("ValueTensor", value);
  };
  set(-1, 0, Vector({8, 9})).Ints("decrease_axes", {1}).Expect(Dense({2, 3}, {0, 1, 8, 3, 4, 9}));
  set(2, 0, Dense({1, 1, 2}, {8, 9})).Ints("steps", {-1}).Expect(Dense({2, 3}, {0, 9, 8, 3, 9, 8}));
  set(0, 1, Dense({2, 1, 1}, {8, 9}))
      .Ints("none_axes", {1})
      .Expect(Dense({2, 3}, {8, 1, 2, 9, 4, 5}));
  set(1, 1, Vector({8})).Expect(Iota({2, 3}));
  set(0, 2, Iota({3})).ExpectError("does not broadcast");
}

TEST(Crop, TakesABox) {
  const auto crop = OpTest("crop_tensor").Input("X", Iota({2, 3})).Ints("offsets", {1, 1});
  OpTest(crop).Ints("shape", {1, -1}).Expect(Dense({1, 2}, {4, 5}));
  OpTest(crop).Ints("shape", {1, 3}).ExpectError("not a box inside");
}

}  // namespace
}  // namespace lode::test
