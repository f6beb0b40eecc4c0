#include "tests/ops/shape/by_position.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

// Cuts `whole` into parts of these widths, and checks split and concat against each other's input.
void ExpectSplitAndJoin(const Tensor& whole, int axis, const std::vector<int32_t>& widths) {
  OpTest concat("concat");
  OpTest::Outputs parts;
  int64_t first = 0;
  for (const int32_t width : widths) {
    const Tensor part = ByPosition(whole, whole.shape().With(axis, width), [&](const Shape& at) {
      return at.With(axis, at[axis] + first);
    });
    concat.Input("X", part);
    parts.emplace_back("Out", part);
    first += width;
  }
  concat.Attr("axis", axis).Expect(whole);
  OpTest("split")
      .Input("X", whole)
      .Attr("axis", axis - whole.shape().rank())
      .Ints("sections", widths)
      .ExpectOutputs(parts);
}

TEST(ConcatAndSplit, MoveRunsOfEveryLength) {
  for (const DType dtype : kMovedDTypes) {
    ExpectSplitAndJoin(Numbered({3, 154}, dtype), 1, {1, 0, 2, 3, 5, 8, 16, 17, 32, 70});
    ExpectSplitAndJoin(Numbered({5, 2, 3}, dtype), 0, {2, 3});
  }
  ExpectSplitAndJoin(Numbered({0, 3}), 1, {1, 2});
}

TEST(ConcatAndSplit, TakeManyPartsAndLargeOnes) {
  ExpectSplitAndJoin(Numbered({2, 600}), 1, std::vector<int32_t>(300, 2));
  ExpectSplitAndJoin(Numbered({901, 100}), 1, {36, 64});
}

TEST(Concat, JoinsSequencesAlongTheRows) {
  const Tensor a = Ragged({{0, 2}, {0, 1, 1}}, {1, 1}, {1});
  const Tensor b = Ragged({{0, 0, 1}, {0, 2}}, {2, 1}, {2, 3});
  OpTest("concat").Input("X", a).Input("X", b).Expect(
      Ragged({{0, 2, 2, 3}, {0, 1, 1, 3}}, {3, 1}, {1, 2, 3}));
  OpTest("concat").Input("X", a).Input("X", Iota({1, 1})).Expect(Dense({2, 1}, {1, 0}));
  OpTest("concat")
      .Input("X", b)
      .Input("X", b)
      .Input("AxisTensor", Vector<int32_t>({0}))
      .Expect(Ragged({{0, 0, 1, 1, 2}, {0, 2, 4}}, {4, 1}, {2, 3, 2, 3}));
  OpTest("concat").Input("X", b).Input("X", b).Attr("axis", 1).Expect(
      Ragged({{0, 0, 1}, {0, 2}}, {2, 2}, {2, 2, 3, 3}));
}

TEST(Concat, TakesANumberAsAVector) {
  OpTest("concat").Input("X", Dense({}, {4})).Input("X", Vector({5, 6})).Expect(Vector({4, 5, 6}));
}

TEST(Concat, RefusesOtherSizes) {
  OpTest("concat").Input("X", Iota({2, 2})).Input("X", Iota({2, 3})).ExpectError("only on axis 0");
  OpTest("concat").Input("X", Iota({2, 2})).Input("X", Iota({2})).ExpectError("input 1 has shape");
}

TEST(Split, MakesEqualPartsOrFillsMinusOne) {
  OpTest("split")
      .Input("X", Iota({4}))
      .Attr("num", 2)
      .ExpectOutputs({{"Out", Vector({0, 1})}, {"Out", Vector({2, 3})}});
  OpTest("split")
      .Input("X", Iota({3}))
      .Input("SectionsTensorList", Vector<int32_t>({-1}))
      .Input("SectionsTensorList", Vector<int32_t>({1}))
      .ExpectOutputs({{"Out", Vector({0, 1})}, {"Out", Vector({2})}});
  OpTest("split").Input("X", Iota({3})).Ints("sections", {2}).ExpectError("do not add up");
  OpTest("split").Input("X", Iota({3})).Attr("num", 3).ExpectError("there are 1 outputs");
}

TEST(Stack, AddsAnAxisThatUnstackRemoves) {
  const Tensor a = Vector({1, 2, 3});
  const Tensor b = Vector({4, 5, 6});
  const Tensor pairs = Dense({3, 2}, {1, 4, 2, 5, 3, 6});
  OpTest("stack").Input("X", a).Input("X", b).Attr("axis", -1).Expect(pairs);
  OpTest("stack").Input("X", Iota({})).Input("X", Dense({}, {1})).Expect(Iota({2}));
  OpTest("stack").Input("X", a).Input("X", Iota({2})).ExpectError("that of input 0");
  OpTest("unstack").Input("X", pairs).Attr("axis", 1).ExpectOutputs({{"Y", a}, {"Y", b}});
  OpTest("unbind").Input("X", pairs).Attr("axis", 1).ExpectOutputs({{"Out", a}, {"Out", b}});
  OpTest("unstack").Input("X", pairs).ExpectError("has another size");
}

TEST(Concat, RefusesToMultiplyEmptySequencesWithoutEnd) {
  const Tensor empties = WithLoD(Iota({0}), {std::vector<int64_t>(1 << 17)});
  OpTest op("concat");
  for (int i = 0; i < 33; ++i) op.Input("X", empties);
  op.ExpectError("empty sequences");
}

}  // namespace
}  // namespace lode::test
