#include "tests/ops/sequence/batches.h"

namespace lode::test {
namespace {

OpTest Padding(const Tensor& x, const Tensor& value = Vector({-1}), SourceLocation where = {}) {
  return OpTest("sequence_pad", where).Input("X", x).Input("PadValue", value);
}

TEST(SequencePad, PadsToTheLongestOrAsTold) {
  const Tensor x = Column({{0, 2, 2, 3}}, {1, 2, 3});
  Padding(x).ExpectOutputs(
      {{"Out", Dense({3, 2, 1}, {1, 2, -1, -1, 3, -1})}, {"Length", Counts({2, 0, 1})}});
  Padding(x).Attr("padded_length", 3).Expect(Dense({3, 3, 1}, {1, 2, -1, -1, -1, -1, 3, -1, -1}));
  Padding(x).Attr("padded_length", 1).ExpectError("padded_length is 1");
  Padding(x, Vector({0, 0})).ExpectError("PadValue");
}

TEST(SequencePad, PadsWithARow) {
  Padding(WithLoD(Iota({1, 2}), {{0, 0, 1}}), Vector({8, 9}))
      .Expect(Dense({2, 1, 2}, {8, 9, 0, 1}));
}

TEST(SequencePad, KeepsTheAxesOfOneSequence) {
  Padding(WithLoD(Iota({8, 1}), {{0, 8}})).Expect(Iota({1, 8, 1}));
}

TEST(SequencePad, TakesOnlyEmptySequences) {
  Padding(Column({{0, 0, 0}}, {})).Expect(Dense({2, 0, 1}, {}));
  Padding(Column({{0, 0, 0}}, {})).Attr("padded_length", 1).Expect(Dense({2, 1, 1}, {-1, -1}));
}

TEST(SequencePad, UsesTheInnermostLevel) {
  Padding(Column({{0, 2}, {0, 1, 3}}, {1, 2, 3})).Expect(Dense({2, 2, 1}, {1, -1, 2, 3}));
}

TEST(SequencePad, BatchLaw) {
  OpTest::ExpectBatchLaw(
      [](const Lengths& lengths) {
        return Padding(RandomSequences(lengths, {3})).Attr("padded_length", 9);
      },
      {"Out", "Length"});
}

OpTest Unpadding(const Tensor& x, const Lengths& lengths, SourceLocation where = {}) {
  return OpTest("sequence_unpad", where).PerSequence("X", x).PerSequence("Length", Counts(lengths));
}

TEST(SequenceUnpad, DropsThePadding) {
  Unpadding(Iota({3, 2}), {1, 0, 2}).Expect(Column({{0, 1, 1, 3}}, {0, 4, 5}));
  Unpadding(Iota({2, 2, 2}), {0, 1}).Expect(Ragged({{0, 0, 1}}, {1, 2}, {4, 5}));
}

TEST(SequenceUnpad, Refusals) {
  Unpadding(Iota({2, 2}), {1, 3}).ExpectError("length 3 at position 1 does not fit the 2");
  Unpadding(Iota({2, 2}), {-1, 0}).ExpectError("length -1");
  Unpadding(Iota({2, 2}), {1}).ExpectError("one for each sequence");
  Unpadding(Iota({2}), {1, 1}).ExpectError("must be padded");
}

TEST(SequenceUnpad, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return Unpadding(Random({std::ssize(lengths), 9, 4}), lengths);
  });
}

TEST(SequenceMask, WidthFromEachSource) {
  const OpTest test = OpTest("sequence_mask").Input("X", Counts({2, 0, -1}));
  test.Expect(Dense<int64_t>({3, 2}, {1, 1, 0, 0, 0, 0}));
  OpTest(test).Attr("maxlen", 1).Expect(Dense<int64_t>({3, 1}, {1, 0, 0}));
  OpTest(test)
      .Input("MaxLenTensor", Vector<int32_t>({3}))
      .Expect(Dense<int64_t>({3, 3}, {1, 1, 0, 0, 0, 0, 0, 0, 0}));
}

TEST(SequenceMask, OtherTypesAndRanks) {
  OpTest("sequence_mask")
      .Input("X", Dense<int32_t>({1, 2}, {1, 2}))
      .Attr("out_dtype", DType::kFloat32)
      .Expect(Dense({1, 2, 2}, {1, 0, 1, 1}));
  OpTest("sequence_mask")
      .Input("X", Dense({}, {1.5}))
      .Attr("maxlen", 3)
      .Attr("out_dtype", DType::kBool)
      .Expect(Vector<bool>({true, true, false}));
}

TEST(SequenceMask, BatchLaw) {
  OpTest::ExpectBatchLaw(
      [](const Lengths& lengths) {
        return OpTest("sequence_mask").PerSequence("X", Counts(lengths)).Attr("maxlen", 6);
      },
      {"Y"});
}

}  // namespace
}  // namespace lode::test
