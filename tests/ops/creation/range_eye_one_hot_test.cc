#include "tests/support/op_test.h"

namespace lode::test {
namespace {

template <class T>
OpTest Ranging(T start, T end, T step) {
  return OpTest("range")
      .Input("Start", Vector<T>({start}))
      .Input("End", Dense<T>({}, {end}))
      .Input("Step", Vector<T>({step}));
}

TEST(Range, StopsBeforeTheEnd) {
  Ranging<int32_t>(1, 7, 3).Expect(Vector<int32_t>({1, 4}));
  Ranging<int64_t>(2, -3, -2).Expect(Vector<int64_t>({2, 0, -2}));
  Ranging<int64_t>(INT64_MIN, INT64_MAX, INT64_MAX)
      .Expect(Vector<int64_t>({INT64_MIN, -1, INT64_MAX - 1}));
  Ranging<float>(0, 0.6, 0.25).Expect(Vector({0, 0.25, 0.5}));
  Ranging<int32_t>(3, 1, 1).Expect(Vector<int32_t>({}));
}

TEST(Range, RefusesEndlessOnes) {
  Ranging<int32_t>(0, 1, 0).ExpectError("Step is 0");
  Ranging<float>(0, kNaN, 1).ExpectError("no range");
  Ranging<int64_t>(0, INT64_MAX, 1).ExpectError("too large");
}

TEST(Linspace, IncludesBothEnds) {
  const auto spaced = [](int count) {
    return OpTest("linspace")
        .Input("Start", Vector({1}))
        .Input("Stop", Vector({2}))
        .Input("Num", Vector<int32_t>({count}));
  };
  spaced(5).Expect(Vector({1, 1.25, 1.5, 1.75, 2}));
  spaced(1).Expect(Vector({1}));
  spaced(-1).ExpectError("negative");
}

TEST(Eye, HasOnesOnItsDiagonal) {
  OpTest("eye").Attr("num_rows", 2).Expect(Dense({2, 2}, {1, 0, 0, 1}));
  OpTest("eye")
      .Attr("num_rows", 3)
      .Attr("num_columns", 1)
      .Attr("dtype", DType::kInt64)
      .Expect(Dense<int64_t>({3, 1}, {1, 0, 0}));
}

TEST(Diag, ReadsOrMakesADiagonal) {
  OpTest("diag_v2").Input("X", Iota({2, 3})).Attr("offset", 1).Expect(Vector({1, 5}));
  OpTest("diag_v2").Input("X", Iota({2, 3})).Attr("offset", -5).Expect(Vector({}));
  OpTest("diag_v2")
      .Input("X", Vector({7}))
      .Attr("offset", -1)
      .Attr("padding_value", 1.0f)
      .Expect(Dense({2, 2}, {1, 1, 7, 1}));
}

TEST(OneHot, MarksEachId) {
  OpTest("one_hot_v2")
      .Input("X", Vector<int32_t>({2, 0}))
      .Attr("depth", -1)
      .Input("depth_tensor", Vector<int32_t>({3}))
      .Expect(Dense({2, 3}, {0, 0, 1, 1, 0, 0}));
  OpTest("one_hot")
      .Input("X", Ragged<int64_t>({{0, 2}}, {2, 1}, {1, 0}))
      .Attr("depth", 2)
      .Attr("dtype", DType::kInt64)
      .Expect(Ragged<int64_t>({{0, 2}}, {2, 2}, {0, 1, 1, 0}));
  OpTest("one_hot").Input("X", Vector<int64_t>({1})).Attr("depth", 2).ExpectError("last of size 1");
}

TEST(OneHot, RefusesOrZerosAnIdOutOfRange) {
  const auto hot = OpTest("one_hot_v2").Input("X", Vector<int64_t>({1, 2})).Attr("depth", 2);
  hot.ExpectError("id 2 at position 1");
  OpTest(hot).Attr("allow_out_of_range", true).Expect(Dense({2, 2}, {0, 1, 0, 0}));
}

TEST(TrilTriu, ZerosATriangle) {
  const auto triangle =
      OpTest("tril_triu").Input("X", Dense({2, 2, 2}, {1, 2, 3, 4, 5, kNaN, 7, 8}));
  triangle.Expect(Dense({2, 2, 2}, {1, 0, 3, 4, 5, 0, 7, 8}));
  OpTest(triangle)
      .Attr("lower", false)
      .Attr("diagonal", 1)
      .Expect(Dense({2, 2, 2}, {0, 2, 0, 0, 0, kNaN, 0, 0}));
  OpTest("tril_triu").Input("X", Iota({2})).ExpectError("two axes or more");
}

}  // namespace
}  // namespace lode::test
