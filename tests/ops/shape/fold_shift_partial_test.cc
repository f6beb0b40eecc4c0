#include "tests/support/op_test.h"

namespace lode::test {
namespace {

TEST(Fold, AddsUpOverlappingWindows) {
  const auto fold =
      OpTest("fold").Ints("kernel_sizes", {1, 2}).Input("X", Dense({1, 2, 2}, {1, 2, 10, 20}));
  OpTest(fold).Ints("output_sizes", {1, 3}).Expect(Dense({1, 1, 1, 3}, {1, 12, 20}));
  OpTest(fold)
      .Ints("output_sizes", {1, 2})
      .Ints("paddings", {0, 1, 0, 0})
      .Expect(Dense({1, 1, 1, 2}, {12, 20}));
  OpTest(fold).Ints("output_sizes", {1, 4}).ExpectError("must have shape [1, 2, 3]");
}

TEST(TemporalShift, MovesChannelsBetweenFrames) {
  const std::vector<float> shifted = {0, 5, 2, 3, 0, 0, 6, 7, 0, 13, 10, 11, 8, 0, 14, 15};
  const auto shift = OpTest("temporal_shift").Attr("seg_num", 2);
  OpTest(shift).Input("X", Iota({4, 4, 1, 1})).Expect(Dense({4, 4, 1, 1}, shifted));
  OpTest(shift)
      .Input("X", Iota({4, 1, 1, 4}))
      .Attr("data_format", "NHWC")
      .Expect(Dense({4, 1, 1, 4}, shifted));
  OpTest(shift).Input("X", Iota({3, 4, 1, 1})).ExpectError("must divide");
}

TEST(OldCrop, TakesAShapeOrAnExample) {
  const auto crop = OpTest("crop").Input("X", Iota({3, 3}));
  OpTest(crop).Ints("shape", {1, 2}).Ints("offsets", {2, 1}).Expect(Dense({1, 2}, {7, 8}));
  OpTest(crop)
      .Input("Y", Iota({2, 1}))
      .Input("Offsets", Vector<int32_t>({0, 1}))
      .Expect(Dense({2, 1}, {1, 4}));
}

TEST(PadConstantLike, PadsAfterEachAxis) {
  const auto pad = OpTest("pad_constant_like").Input("X", Iota({2, 3})).Attr("pad_value", 9.0f);
  OpTest(pad).Input("Y", Iota({1, 2})).Expect(Dense({2, 3}, {0, 1, 9, 9, 9, 9}));
  OpTest(pad).Input("Y", Iota({3, 2})).ExpectError("does not broadcast");
}

TEST(Partial, JoinsOrAddsColumns) {
  const auto of = [](const char* type) {
    return OpTest(type).Input("X", Iota({2, 3})).Input("X", Dense({2, 3}, {9, 8, 7, 6, 5, 4}));
  };
  of("partial_concat").Attr("start_index", -1).Expect(Dense({2, 2}, {2, 7, 5, 4}));
  of("partial_sum").Attr("start_index", 1).Attr("length", 1).Expect(Dense({2, 1}, {9, 9}));
  of("partial_sum").Attr("start_index", 2).Attr("length", 2).ExpectError("not a box inside");
}

}  // namespace
}  // namespace lode::test
