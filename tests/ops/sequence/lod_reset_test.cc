#include "tests/ops/sequence/batches.h"

namespace lode::test {
namespace {

OpTest Resetting(SourceLocation where = {}) {
  return OpTest("lod_reset", where).Input("X", Column({{0, 1, 3}}, {1, 2, 3}));
}

TEST(LodReset, FromEachSource) {
  Resetting().Ints("target_lod", {0, 0, 3}).Expect(Column({{0, 0, 3}}, {1, 2, 3}));
  Resetting().Input("Y", Vector<int32_t>({0, 2, 3})).Expect(Column({{0, 2, 3}}, {1, 2, 3}));
  Resetting()
      .Input("Y", Ids({{0, 2}, {0, 3, 3}}, {0, 0, 0}))
      .Expect(Column({{0, 2}, {0, 3, 3}}, {1, 2, 3}));
}

TEST(LodReset, AppendsALevel) {
  Resetting()
      .Ints("target_lod", {0, 1, 1, 3})
      .Attr("append", true)
      .Expect(Column({{0, 1, 3}, {0, 1, 1, 3}}, {1, 2, 3}));
}

TEST(LodReset, RefusesOffsetsThatDoNotFit) {
  Resetting().ExpectError("give Y or target_lod");
  Resetting().Ints("target_lod", {0, 9}).ExpectError("level 0 ends with 9 at position 1");
  Resetting().Ints("target_lod", {0, 2, 1, 3}).ExpectError("falls from 2 to 1 at position 2");
  Resetting().Ints("target_lod", {1, 2}).ExpectError("offsets start at 0");
  Resetting()
      .Ints("target_lod", {0, 3})
      .Attr("append", true)
      .ExpectError("level 1 has 1 sequences");
  Resetting().Input("Y", Column({{0, 1}}, {0})).ExpectError("Y's LoD does not fit X");
  Resetting().Input("Y", Vector({0, 3})).ExpectError("must have a LoD or hold offsets");
}

TEST(LodReset, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return OpTest("lod_reset")
        .Input("X", RandomSequences(lengths, {2}))
        .Input("Y", RandomIdSequences(lengths, 5));
  });
}

TEST(SequenceReshape, RecutsEachSequence) {
  OpTest test("sequence_reshape");
  test.Input("X", WithLoD(Iota({3, 4}), {{0, 1, 1, 3}}));
  test.Attr("new_dim", 2).Expect(WithLoD(Iota({6, 2}), {{0, 2, 2, 6}}));
  test.Attr("new_dim", 3).ExpectError("sequence 0 has 4 values");
  test.Attr("new_dim", 0).ExpectError("must be positive");
}

TEST(SequenceReshape, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return OpTest("sequence_reshape").Input("X", RandomSequences(lengths, {6})).Attr("new_dim", 2);
  });
}

}  // namespace
}  // namespace lode::test
