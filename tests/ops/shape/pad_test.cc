#include <algorithm>

#include "tests/ops/shape/by_position.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

TEST(Pad, AddsAConstantOrCrops) {
  const auto pad = OpTest("pad").Input("X", Dense({1, 2}, {1, 2})).Attr("pad_value", 9.0f);
  OpTest(pad).Ints("paddings", {1, 0, 0, 1}).Expect(Dense({2, 3}, {9, 9, 9, 1, 2, 9}));
  OpTest(pad).Ints("paddings", {0, 0, -1, 1}).Expect(Dense({1, 2}, {2, 9}));
  OpTest(pad).Ints("paddings", {0, 0, -2, -1}).ExpectError("crop more");
  OpTest(pad).Ints("paddings", {1, 1}).ExpectError("4 entries");
  OpTest("pad").Input("X", Iota({0})).Ints("paddings", {1, 1}).Expect(Vector({0, 0}));
}

TEST(Pad2d, TakesTopBottomLeftRight) {
  OpTest("pad2d")
      .Input("X", Dense({1, 1, 1, 2}, {1, 2}))
      .Ints("paddings", {1, 0, 0, 1})
      .Attr("mode", "edge")
      .Expect(Dense({1, 1, 2, 3}, {1, 2, 2, 1, 2, 2}));
  OpTest("pad2d")
      .Input("X", Dense({1, 1, 2, 1}, {1, 2}))
      .Ints("paddings", {})
      .Input("Paddings", Vector<int32_t>({0, 0, 1, 0}))
      .Attr("mode", "reflect")
      .Attr("data_format", "NHWC")
      .Expect(Dense({1, 1, 3, 1}, {2, 1, 2}));
}

TEST(Pad3d, EqualsPickingOneByOne) {
  const Tensor x = Numbered({2, 2, 3, 3, 4});
  const auto expect = [&](const char* mode, int scale, int64_t (*inside)(int64_t, int64_t)) {
    const std::vector<int32_t> paddings = {3 * scale, 2 * scale, 0, 2 * scale, scale, 1};
    Shape shape = x.shape();
    for (int i = 0; i < 6; ++i) shape[4 - i / 2] += paddings[i];
    OpTest("pad3d")
        .Input("X", x)
        .Ints("paddings", paddings)
        .Attr("mode", mode)
        .Expect(ByPosition(x, shape, [&](Shape at) {
          for (const int axis : {2, 3, 4})
            at[axis] = inside(at[axis] - paddings[8 - 2 * axis], x.shape()[axis]);
          return at;
        }));
  };
  expect("reflect", 1,
         [](int64_t i, int64_t size) { return i < size ? std::abs(i) : 2 * size - 2 - i; });
  expect("replicate", 3,
         [](int64_t i, int64_t size) { return std::clamp<int64_t>(i, 0, size - 1); });
  expect("circular", 3, [](int64_t i, int64_t size) { return (i % size + size) % size; });
}

TEST(Pad3d, RefusesWhatItCannotCopy) {
  const auto pad = [](const Shape& shape, const char* mode) {
    return OpTest("pad3d")
        .Input("X", Iota(shape))
        .Ints("paddings", {2, 0, 0, 0, 0, 0})
        .Attr("mode", mode);
  };
  pad({1, 1, 1, 1, 2}, "reflect").ExpectError("padded by 0 to 1");
  pad({1, 1, 1, 1, 0}, "circular").ExpectError("padded by 0 to 0");
  pad({1, 1, 1, 2}, "constant").ExpectError("rank 5");
  pad({1, 1, 1, 1, 2}, "constant").Attr("data_format", "CHW").ExpectError("NCDHW or NDHWC");
}

}  // namespace
}  // namespace lode::test
