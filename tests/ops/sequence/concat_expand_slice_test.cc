#include "tests/ops/sequence/batches.h"

namespace lode::test {
namespace {

OpTest Joining(const Tensor& a, const Tensor& b, SourceLocation where = {}) {
  return OpTest("sequence_concat", where).Input("X", a).Input("X", b);
}

TEST(SequenceConcat, JoinsSequenceBySequence) {
  Joining(Ids({{0, 2, 2, 3}}, {1, 2, 3}), Ids({{0, 1, 3, 3}}, {7, 8, 9}))
      .Expect(Ids({{0, 3, 5, 6}}, {1, 2, 7, 8, 9, 3}));
}

TEST(SequenceConcat, UsesTheInnermostLevel) {
  Joining(Ids({{0, 2}, {0, 1, 2}}, {1, 2}), Ids({{0, 2}, {0, 2, 2}}, {7, 8}))
      .Expect(Ids({{0, 2}, {0, 3, 4}}, {1, 7, 8, 2}));
}

TEST(SequenceConcat, Refusals) {
  Joining(Ids({{0, 2}}, {1, 2}), Ids({{0, 1, 2}}, {1, 2})).ExpectError("cannot be joined");
  Joining(Ids({{0, 1}}, {1}), Ids({{0, 1}, {0, 1}}, {1})).ExpectError("cannot be joined");
  Joining(RandomSequences({1}, {2}), RandomSequences({1}, {3})).ExpectError("only their rows");
}

TEST(SequenceConcat, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return Joining(RandomSequences(lengths, {4}), RandomSequences(Reversed(lengths), {4}, 1))
        .Input("X", RandomSequences(lengths, {4}, 2));
  });
}

OpTest Expanding(const Tensor& x, const Tensor& y, SourceLocation where = {}) {
  return OpTest("sequence_expand", where).Input("X", x).Input("Y", y);
}

TEST(SequenceExpand, RepeatsRowsOfAPlainTensor) {
  Expanding(Vector({1, 2, 3}), RandomSequences({2, 0, 1}, {1})).Expect(Vector({1, 1, 3}));
}

TEST(SequenceExpand, RepeatsSequences) {
  Expanding(Ids({{0, 2, 3, 3}}, {1, 2, 3}), RandomSequences({2, 0, 1}, {1}))
      .Expect(Ids({{0, 2, 4, 4}}, {1, 2, 1, 2}));
}

TEST(SequenceExpand, CountsAtTheReferenceLevel) {
  const Tensor y = Column({{0, 2, 3}, {0, 1, 1, 4}}, {0, 0, 0, 0});
  Expanding(Vector({1, 2}), y).Attr("ref_level", 0).Expect(Vector({1, 1, 2}));
  Expanding(Vector({1, 2, 3}), y).Attr("ref_level", 1).Expect(Vector({1, 3, 3, 3}));
  Expanding(Vector({1, 2}), y).Attr("ref_level", 2).ExpectError("ref_level is 2");
  Expanding(Vector({1, 2}), y).ExpectError("has 2 rows");
  Expanding(y, y).ExpectError("at most one level");
}

TEST(SequenceExpand, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return OpTest("sequence_expand")
        .PerSequence("X", Random({std::ssize(lengths), 3}))
        .Input("Y", RandomSequences(lengths, {1}));
  });
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    Lengths repeats = Reversed(lengths);
    for (int64_t& count : repeats) ++count;
    return Expanding(RandomSequences(lengths, {3}), RandomSequences(repeats, {1}));
  });
}

TEST(SequenceExpandAs, TakesTheLoDOfY) {
  const Tensor y = Ids({{0, 1, 3}, {0, 2, 2, 3}}, {0, 0, 0});
  OpTest("sequence_expand_as")
      .Input("X", Dense({3, 1}, {1, 2, 3}))
      .Input("Y", y)
      .Expect(Column({{0, 1, 3}, {0, 2, 2, 3}}, {1, 1, 3}));
  OpTest("sequence_expand_as").Input("X", Iota({2, 1})).Input("Y", y).ExpectError("one row for");
}

TEST(SequenceExpandAs, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return OpTest("sequence_expand_as")
        .PerSequence("X", Random({std::ssize(lengths), 2, 3}))
        .Input("Y", RandomSequences(lengths, {1}));
  });
}

TEST(SequenceReverse, UsesTheInnermostLevel) {
  OpTest("sequence_reverse")
      .Input("X", Column<uint8_t>({{0, 2}, {0, 3, 5}}, {1, 2, 3, 4, 5}))
      .Expect(Column<uint8_t>({{0, 2}, {0, 3, 5}}, {3, 2, 1, 5, 4}));
}

TEST(SequenceReverse, TakesOnlyEmptySequences) {
  OpTest("sequence_reverse").Input("X", Column({{0, 0, 0}}, {})).Expect(Column({{0, 0, 0}}, {}));
}

TEST(SequenceReverse, SpendsNoTimeOnRowsOfNothing) {
  constexpr int64_t kRows = int64_t{1} << 40;
  const Tensor x = Ragged({{0, kRows}}, {kRows, 0}, {});
  OpTest("sequence_reverse").Input("X", x).Expect(x);
}

TEST(SequenceReverse, BatchLaw) {
  OpTest::ExpectBatchLaw(
      [](const Lengths& lengths) {
        return OpTest("sequence_reverse").Input("X", RandomSequences(lengths, {5}));
      },
      {"Y"});
}

OpTest Slicing(const Tensor& x, const Lengths& offsets, const Lengths& lengths,
               SourceLocation where = {}) {
  return OpTest("sequence_slice", where)
      .Input("X", x)
      .PerSequence("Offset", Counts(offsets))
      .PerSequence("Length", Counts(lengths));
}

TEST(SequenceSlice, TakesPartOfEachSequence) {
  const Tensor x = Ids({{0, 3, 5}}, {1, 2, 3, 4, 5});
  Slicing(x, {1, 2}, {2, 0}).Expect(Ids({{0, 2, 2}}, {2, 3}));
  Slicing(x, {0, 1}, {1, 2}).ExpectError("offset 1 and length 2 do not fit sequence 1");
  Slicing(x, {-1, 0}, {1, 1}).ExpectError("offset -1");
  Slicing(x, {INT64_MAX, 0}, {INT64_MAX, 1}).ExpectError("do not fit");
  Slicing(x, {0}, {1, 1}).ExpectError("input Offset");
}

TEST(SequenceSlice, ManySequences) {
  const Tensor x = WithLoD(Iota({1000, 1}), Must(LoD::FromLengths({Lengths(500, 2)})).ToOffsets());
  const Tensor out = Slicing(x, Lengths(500, 1), Lengths(500, 1)).Run({"Out"})[0];
  EXPECT_EQ(out.values<float>().back(), 999);
}

TEST(SequenceSlice, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    Lengths thirds = lengths;
    Lengths halves = lengths;
    for (int64_t& length : thirds) length /= 3;
    for (int64_t& length : halves) length /= 2;
    return Slicing(RandomSequences(lengths, {2}), thirds, halves);
  });
}

}  // namespace
}  // namespace lode::test
