#include <algorithm>
#include <numeric>

#include "tests/ops/shape/by_position.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

void ExpectTranspose(const Tensor& x, const std::vector<int32_t>& order) {
  Shape shape;
  for (const int32_t axis : order) shape.Append(x.shape()[axis]);
  OpTest("transpose2")
      .Input("X", x)
      .Ints("axis", order)
      .Expect(ByPosition(x, shape, [&](const Shape& at) {
        Shape from = at;
        for (int axis = 0; axis < at.rank(); ++axis) from[order[axis]] = at[axis];
        return from;
      }));
}

TEST(Transpose, EqualsPickingOneByOne) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 40; ++trial) {
    const Tensor x = Numbered(SmallRandomShape(random), kMovedDTypes[trial % 4]);
    std::vector<int32_t> order(x.shape().rank());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    ExpectTranspose(x, order);
  }
}

TEST(Transpose, CoversTileEdgesAndThreads) {
  ExpectTranspose(Numbered({2, 33, 65}), {0, 2, 1});
  ExpectTranspose(Numbered({9, 3, 40}), {2, 1, 0});
  ExpectTranspose(Numbered({3, 150, 201}), {1, 2, 0});
  ExpectTranspose(Numbered({0, 3}), {1, 0});
  ExpectTranspose(Numbered({}), {});
}

TEST(Transpose, RefusesWhatIsNoPermutation) {
  for (const std::vector<int32_t>& order : {std::vector{0, 0}, {1}, {0, 2}, {0, 1, 2}}) {
    OpTest("transpose").Input("X", Iota({2, 2})).Ints("axis", order).ExpectError("each axis");
  }
}

TEST(Expand, Broadcasts) {
  const Tensor column = Iota({2, 1});
  const Tensor wide = Dense({2, 3}, {0, 0, 0, 1, 1, 1});
  const auto expand = OpTest("expand_v2").Input("X", column);
  OpTest(expand).Ints("shape", {-1, 3}).Expect(wide);
  OpTest(expand)
      .Ints("shape", {})
      .Input("Shape", Vector<int32_t>({2, 2, 1}))
      .Expect(Dense({2, 2, 1}, {0, 1, 0, 1}));
  OpTest(expand).Ints("shape", {2, 0}).Expect(Iota({2, 0}));
  OpTest(expand).Ints("shape", {4, 1}).ExpectError("cannot broadcast");
  OpTest(expand).Ints("shape", {-1, 2, 1}).ExpectError("cannot broadcast");
  OpTest("expand_as_v2").Input("X", column).Ints("target_shape", {2, 3}).Expect(wide);
  OpTest("expand_as_v2").Input("X", column).Input("Y", RandomIds({2, 3}, 2)).Expect(wide);
  OpTest("broadcast_tensors")
      .Input("X", column)
      .Input("X", Iota({3}))
      .ExpectOutputs({{"Out", wide}, {"Out", Dense({2, 3}, {0, 1, 2, 0, 1, 2})}});
}

TEST(Tile, RepeatsWholeAxes) {
  const Tensor x = Iota({1, 2});
  const Tensor tiled = Dense({2, 4}, {0, 1, 0, 1, 0, 1, 0, 1});
  OpTest("tile").Input("X", Iota({2})).Ints("repeat_times", {2, 2}).Expect(tiled);
  OpTest("tile")
      .Input("X", Iota({2, 1}))
      .Ints("repeat_times", {2})
      .Expect(Dense({2, 2}, {0, 0, 1, 1}));
  OpTest("tile").Input("X", x).Ints("repeat_times", {-1}).ExpectError("negative");
  OpTest("expand").Input("X", x).Ints("expand_times", {2, 2}).Expect(tiled);
  OpTest("expand").Input("X", x).Input("ExpandTimes", Vector<int32_t>({2, 2})).Expect(tiled);
  OpTest("expand_as").Input("X", x).Input("target_tensor", Iota({2, 4})).Expect(tiled);
  OpTest("expand_as").Input("X", x).Input("target_tensor", Iota({2, 5})).ExpectError("[2, 5]");
}

TEST(Flip, ReversesAxes) {
  OpTest("flip").Input("X", Iota({2, 2})).Ints("axis", {0, -1}).Expect(Dense({2, 2}, {3, 2, 1, 0}));
  OpTest("reverse").Input("X", Iota({2, 2})).Ints("axis", {0}).Expect(Dense({2, 2}, {2, 3, 0, 1}));
  OpTest("flip").Input("X", Iota({0, 2})).Ints("axis", {0}).Expect(Iota({0, 2}));
}

TEST(Roll, RotatesAxesOrAll) {
  const auto roll = OpTest("roll").Input("X", Iota({2, 3}));
  OpTest(roll).Ints("shifts", {-7}).Expect(Dense({2, 3}, {1, 2, 3, 4, 5, 0}));
  OpTest(roll)
      .Ints("shifts", {1, 2, 2})
      .Ints("axis", {0, 1, -1})
      .Expect(Dense({2, 3}, {5, 3, 4, 2, 0, 1}));
  OpTest(roll).Ints("shifts", {1, 2}).ExpectError("one entry for each");
  OpTest("roll").Input("X", Iota({0})).Ints("shifts", {1}).Expect(Iota({0}));
}

TEST(Meshgrid, SpreadsEachVector) {
  OpTest("meshgrid")
      .Input("X", Vector({7, 8}))
      .Input("X", Iota({3}))
      .ExpectOutputs(
          {{"Out", Dense({2, 3}, {7, 7, 7, 8, 8, 8})}, {"Out", Dense({2, 3}, {0, 1, 2, 0, 1, 2})}});
}

TEST(RepeatInterleave, RepeatsEachPosition) {
  const auto repeat = OpTest("repeat_interleave").Input("X", Iota({2, 2})).Attr("dim", -1);
  OpTest(repeat).Attr("Repeats", 2).Expect(Dense({2, 4}, {0, 0, 1, 1, 2, 2, 3, 3}));
  OpTest(repeat)
      .Input("RepeatsTensor", Vector<int64_t>({0, 2}))
      .Expect(Dense({2, 2}, {1, 1, 3, 3}));
  OpTest(repeat).Input("RepeatsTensor", Vector<int64_t>({-1, 2})).ExpectError("negative");
}

TEST(Regroup, ShufflesChannelsAndPixels) {
  const std::vector<float> shuffled = {0, 3, 1, 4, 2, 5};
  OpTest("shuffle_channel")
      .Input("X", Iota({1, 6, 1, 1}))
      .Attr("group", 2)
      .Expect(Dense({1, 6, 1, 1}, shuffled));
  OpTest("channel_shuffle")
      .Input("X", Iota({1, 1, 1, 6}))
      .Attr("groups", 2)
      .Attr("data_format", "NHWC")
      .Expect(Dense({1, 1, 1, 6}, shuffled));
  OpTest("channel_shuffle").Input("X", Iota({1, 6, 1, 1})).Attr("groups", 4).ExpectError("divide");
  OpTest("pixel_unshuffle")
      .Input("X", Iota({1, 1, 2, 4}))
      .Attr("downscale_factor", 2)
      .Expect(Dense({1, 4, 1, 2}, {0, 2, 1, 3, 4, 6, 5, 7}));
  OpTest("pixel_unshuffle")
      .Input("X", Iota({1, 2, 2, 2}))
      .Attr("downscale_factor", 2)
      .Attr("data_format", "NHWC")
      .Expect(Dense({1, 1, 1, 8}, {0, 2, 4, 6, 1, 3, 5, 7}));
}

TEST(Unfold, ListsWindows) {
  const auto unfold = OpTest("unfold").Input("X", Dense({1, 1, 1, 3}, {1, 2, 3}));
  OpTest(unfold).Ints("kernel_sizes", {1, 2}).Expect(Dense({1, 2, 2}, {1, 2, 2, 3}));
  OpTest(unfold)
      .Ints("kernel_sizes", {1, 2})
      .Ints("dilations", {1, 2})
      .Ints("paddings", {0, 1, 0, 0})
      .Expect(Dense({1, 2, 2}, {0, 1, 2, 3}));
  OpTest(unfold).Ints("kernel_sizes", {2, 2}).ExpectError("does not fit");
}

}  // namespace
}  // namespace lode::test
