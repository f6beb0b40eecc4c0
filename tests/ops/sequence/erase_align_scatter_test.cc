#include "tests/ops/sequence/batches.h"

namespace lode::test {
namespace {

TEST(SequenceErase, RemovesTokens) {
  OpTest("sequence_erase")
      .Input("X", Ids({{0, 1, 3}, {0, 2, 3, 5}}, {1, 2, 3, 3, 4}))
      .Ints("tokens", {1, 3})
      .Expect(Ids({{0, 1, 3}, {0, 1, 1, 2}}, {2, 4}));
  OpTest("sequence_erase")
      .Input("X", Ragged<int64_t>({{0, 1}}, {1, 2}, {1, 2}))
      .Ints("tokens", {})
      .ExpectError("one for each row");
}

TEST(SequenceErase, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return OpTest("sequence_erase")
        .Input("X", RandomIdSequences(lengths, 4))
        .Ints("tokens", {0, 2});
  });
}

TEST(CtcAlign, MergesOnlyWithinASequence) {
  OpTest test = OpTest("ctc_align").Input("Input", Ids({{0, 5, 7}}, {1, 1, 0, 1, 2, 2, 2}));
  test.ExpectOutputs({{"Output", Ids({{0, 3, 4}}, {1, 1, 2, 2})},
                      {"OutputLength", Dense<int64_t>({2, 1}, {3, 1})}});
  test.Attr("merge_repeated", false).Attr("blank", 2).Expect(Ids({{0, 4, 4}}, {1, 1, 0, 1}));
}

TEST(CtcAlign, DecodingToNothingGivesEmptySequences) {
  OpTest("ctc_align").Input("Input", Ids({{0, 2, 3}}, {0, 0, 0})).Expect(Ids({{0, 0, 0}}, {}));
}

TEST(CtcAlign, Padded) {
  const OpTest test =
      OpTest("ctc_align").Input("Input", Dense<int32_t>({2, 3}, {1, 1, 2, 0, 3, 4}));
  OpTest(test)
      .Input("InputLength", Counts({3, 2}))
      .Attr("padding_value", -1)
      .ExpectOutputs({{"Output", Dense<int32_t>({2, 3}, {1, 2, -1, 3, -1, -1})},
                      {"OutputLength", Dense<int32_t>({2, 1}, {2, 1})}});
  OpTest(test).Input("InputLength", Counts({4, 2})).ExpectError("length 4 at position 0");
  test.ExpectError("give InputLength");
}

TEST(CtcAlign, BatchLaw) {
  OpTest::ExpectBatchLaw(
      [](const Lengths& lengths) {
        return OpTest("ctc_align").Input("Input", RandomIdSequences(lengths, 3));
      },
      {"Output", "OutputLength"});
}

OpTest Scattering(const Tensor& ids, SourceLocation where = {}) {
  return OpTest("sequence_scatter", where)
      .Input("X", Iota({2, 2}))
      .Input("Ids", ids)
      .Input("Updates", Column({{0, 2, 3}}, {10, 20, 40}));
}

TEST(SequenceScatter, AddsRepeatedIds) {
  Scattering(Ids({{0, 2, 3}}, {1, 1, 0})).Expect(Dense({2, 2}, {0, 31, 42, 3}));
  Scattering(Column<int32_t>({{0, 0, 3}}, {1, 0, 0})).Expect(Dense({2, 2}, {0, 1, 62, 13}));
}

TEST(SequenceScatter, Refusals) {
  Scattering(Ids({{0, 2, 3}}, {1, 1, 2})).ExpectError("id 2 at row 2 is outside the 2 columns");
  Scattering(Ids({{0, 3}}, {0, 0, 0})).ExpectError("input X");
  Scattering(Ids({{0, 1, 2}}, {0, 0})).ExpectError("input Updates");
}

TEST(SequenceScatter, BatchLaw) {
  OpTest::ExpectBatchLaw([](const Lengths& lengths) {
    return OpTest("sequence_scatter")
        .PerSequence("X", Random({std::ssize(lengths), 4}))
        .Input("Ids", RandomIdSequences(lengths, 4))
        .Input("Updates", RandomSequences(lengths, {1}));
  });
}

}  // namespace
}  // namespace lode::test
