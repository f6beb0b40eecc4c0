#include "tests/ops/sequence/batches.h"

namespace lode::test {
namespace {

constexpr const char* kPoolTypes[] = {"AVERAGE", "SUM", "SQRT", "MAX", "LAST", "FIRST"};

OpTest Pool(const char* type, const Tensor& x, SourceLocation where = {}) {
  return OpTest("sequence_pool", where).Input("X", x).Attr("pooltype", type);
}

TEST(SequencePool, EachType) {
  const Tensor x = Column({{0, 4, 5}}, {1, 5, -2, 4, -3});
  Pool("AVERAGE", x).Expect(Dense({2, 1}, {2, -3}));
  Pool("SUM", x).Expect(Dense({2, 1}, {8, -3}));
  Pool("SQRT", x).Expect(Dense({2, 1}, {4, -3}));
  Pool("MAX", x).Expect(Dense({2, 1}, {5, -3}));
  Pool("LAST", x).Expect(Dense({2, 1}, {4, -3}));
  Pool("FIRST", x).Expect(Dense({2, 1}, {1, -3}));
}

TEST(SequencePool, PadsEmptySequences) {
  const Tensor x = Column({{0, 2, 2, 4}}, {1, 2, 3, 4});
  Pool("SUM", x).Expect(Dense({3, 1}, {3, 0, 7}));
  Pool("SUM", x).Attr("pad_value", -1.5f).Expect(Dense({3, 1}, {3, -1.5, 7}));
}

TEST(SequencePool, TakesFewerRowsThanSequences) {
  for (const char* type : kPoolTypes) {
    Pool(type, Column({{0, 0, 1, 1}}, {6}))
        .Attr("pad_value", 2.0f)
        .Expect(Dense({3, 1}, {2, 6, 2}));
  }
}

TEST(SequencePool, KeepsOuterLevels) {
  Pool("SUM", Column({{0, 1, 3}, {0, 2, 3, 5}}, {1, 2, 3, 4, 5}))
      .Expect(Column({{0, 1, 3}}, {3, 3, 9}));
}

TEST(SequencePool, AnyRank) {
  Pool("SUM", Ragged({{0, 2}}, {2}, {1, 2})).Expect(Vector({3}));
  Pool("MAX", WithLoD(Iota({2, 1, 2}), {{0, 2}})).Expect(Dense({1, 1, 2}, {2, 3}));
  Pool("SUM", Ragged({{0, 2}}, {2, 0}, {})).Expect(Dense({1, 0}, {}));
}

TEST(SequencePool, Refusals) {
  Pool("SUM", Iota({2, 1})).ExpectError("has no LoD");
  Pool("MEDIAN", Column({{0, 1}}, {1})).ExpectError("pooltype");
}

TEST(SequencePool, BatchLaw) {
  for (const char* type : kPoolTypes) {
    OpTest::ExpectBatchLaw([&](const Lengths& lengths) {
      return Pool(type, RandomSequences(lengths, {19})).Attr("pad_value", 0.5f);
    });
  }
}

TEST(SequenceSoftmax, SubtractsTheMaximum) {
  OpTest("sequence_softmax")
      .Input("X", Column({{0, 2, 2, 3, 5}}, {500, 500, -7, -500, -501}))
      .Expect(Column({{0, 2, 2, 3, 5}}, {0.5, 0.5, 1, 0.7310586, 0.2689414}));
}

TEST(SequenceSoftmax, LongSequencesAgreeOnEveryPath) {
  OpTest("sequence_softmax").Input("X", RandomSequences({31, 32, 33, 100}, {})).Run({"Out"});
}

TEST(SequenceSoftmax, RefusesWideRows) {
  OpTest("sequence_softmax").Input("X", RandomSequences({2}, {2})).ExpectError("one value in each");
}

TEST(SequenceSoftmax, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return OpTest("sequence_softmax").Input("X", RandomSequences(lengths, {1}));
  });
}

}  // namespace
}  // namespace lode::test
