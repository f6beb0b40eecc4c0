#include "tests/ops/sequence/batches.h"

namespace lode::test {
namespace {

OpTest Convolving(const Tensor& x, const Tensor& filter, int length, int start,
                  SourceLocation where = {}) {
  return OpTest("sequence_conv", where)
      .Input("X", x)
      .Weight("Filter", filter)
      .Attr("contextLength", length)
      .Attr("contextStart", start);
}

// Shows a window of three as the digits of a number.
OpTest Digits(const LoD::Levels& offsets, int start, SourceLocation where = {}) {
  return Convolving(Column(offsets, {1, 2, 3, 4, 5}), Dense({3, 1}, {100, 10, 1}), 3, start, where);
}

TEST(SequenceConv, ReadsNothingAcrossABoundary) {
  Digits({{0, 2, 5}}, -1).Expect(Column({{0, 2, 5}}, {12, 120, 34, 345, 450}));
  Digits({{0, 2, 5}}, 1).Expect(Column({{0, 2, 5}}, {200, 0, 450, 500, 0}));
  Digits({{0, 2, 5}}, -4).Expect(Column({{0, 2, 5}}, {0, 0, 0, 0, 3}));
}

TEST(SequenceConv, UsesTheInnermostLevel) {
  Digits({{0, 2}, {0, 2, 5}}, -1).Expect(Column({{0, 2}, {0, 2, 5}}, {12, 120, 34, 345, 450}));
}

TEST(SequenceConv, PadsWithTrainedRows) {
  OpTest test = Digits({{0, 1, 5}}, -1).Weight("PaddingData", Dense({2, 1}, {8, 9}));
  test.Expect(Column({{0, 1, 5}}, {10, 23, 234, 345, 450}));
  test.Attr("paddingTrainable", true).Expect(Column({{0, 1, 5}}, {819, 823, 234, 345, 459}));
  test.Attr("contextStart", -2).Expect(Column({{0, 1, 5}}, {891, 892, 923, 234, 345}));
  test.Attr("contextStart", 1).ExpectError("PaddingData");
}

TEST(SequenceConv, Refusals) {
  Digits({{0, 5}}, 0).Attr("contextStride", 2).ExpectError("contextStride");
  Digits({{0, 5}}, 0).Attr("contextLength", 2).ExpectError("input Filter");
  Digits({{0, 5}}, 0).Attr("contextLength", 0).ExpectError("contextLength");
  Digits({{0, 5}}, 0).Attr("paddingTrainable", true).ExpectError("no PaddingData");
}

TEST(SequenceConv, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return Convolving(RandomSequences(lengths, {5}), Random({20, 18}), 4, -2)
        .Weight("PaddingData", Random({3, 5}))
        .Attr("paddingTrainable", true);
  });
}

OpTest LookingAhead(const Tensor& x, SourceLocation where = {}) {
  return OpTest("row_conv", where).Input("X", x).Weight("Filter", Dense({2, 1}, {10, 1}));
}

TEST(RowConv, RaggedOrPadded) {
  LookingAhead(Column({{0, 2, 2, 3}}, {1, 2, 3})).Expect(Column({{0, 2, 2, 3}}, {12, 20, 30}));
  LookingAhead(Dense({2, 2, 1}, {1, 2, 3, 4})).Expect(Dense({2, 2, 1}, {12, 20, 34, 40}));
  LookingAhead(Iota({2, 1})).ExpectError("with a LoD");
  LookingAhead(Iota({1, 2, 2})).ExpectError("input Filter");
}

TEST(RowConv, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return OpTest("row_conv")
        .Input("X", RandomSequences(lengths, {5}))
        .Weight("Filter", Random({4, 5}));
  });
}

TEST(SequenceEnumerate, PadsPastTheEnd) {
  OpTest test("sequence_enumerate");
  test.Input("X", Column<int32_t>({{0, 2, 3}}, {1, 2, 3})).Attr("pad_value", -1);
  test.Attr("win_size", 2).Expect(Ragged<int32_t>({{0, 2, 3}}, {3, 2}, {1, 2, 2, -1, 3, -1}));
  test.Attr("win_size", 0).ExpectError("win_size");
}

TEST(SequenceEnumerate, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return OpTest("sequence_enumerate")
        .Input("X", RandomIdSequences(lengths, 9))
        .Attr("win_size", 3);
  });
}

OpTest Patches(const Tensor& x, const std::vector<int32_t>& kernels, SourceLocation where = {}) {
  return OpTest("im2sequence", where).PerSequence("X", x).Ints("kernels", kernels);
}

TEST(Im2Sequence, OneSequenceForEachImage) {
  Patches(Iota({2, 1, 2, 2}), {2, 1}).Expect(Ragged({{0, 2, 4}}, {4, 2}, {0, 2, 1, 3, 4, 6, 5, 7}));
  Patches(Iota({1, 2, 1, 3}), {1, 2})
      .Ints("strides", {1, 2})
      .Ints("paddings", {0, 0, 0, 1})
      .Expect(Ragged({{0, 2}}, {2, 4}, {0, 1, 3, 4, 2, 0, 5, 0}));
}

TEST(Im2Sequence, StopsAtEachTrueSize) {
  Patches(Iota({2, 1, 1, 3}), {1, 1})
      .Input("Y", Dense({2, 2}, {2, 3, 2, 100}))
      .Ints("out_stride", {2, 2})
      .Expect(Column({{0, 2, 5}}, {0, 1, 3, 4, 5}));
}

TEST(Im2Sequence, Refusals) {
  Patches(Iota({1, 1, 2, 2}), {3, 1}).ExpectError("does not fit image 0");
  Patches(Iota({1, 1, 2, 2}), {1}).ExpectError("kernels has 1 entries");
  Patches(Iota({1, 1, 2, 2}), {1, 1}).Ints("strides", {0, 1}).ExpectError("strides");
  Patches(Iota({2, 2}), {1, 1}).ExpectError("rank 4");
}

TEST(Im2Sequence, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return Patches(Random({std::ssize(lengths), 2, 3, 4}), {2, 3}).Ints("paddings", {1, 1, 0, 2});
  });
}

}  // namespace
}  // namespace lode::test
