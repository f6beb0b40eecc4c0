#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Lookup(const char* type, const Tensor& ids, const Tensor& table = Iota({3, 2}),
              SourceLocation where = {}) {
  return OpTest(type, where).Weight("W", table).Input("Ids", ids);
}

TEST(LookupTable, GivesRows) {
  Lookup("lookup_table_v2", Dense<int32_t>({2, 1}, {2, 0})).Expect(Dense({2, 1, 2}, {4, 5, 0, 1}));
  Lookup("lookup_table_v2", Dense<int64_t>({}, {1}), Iota({2, 4})).Expect(Vector({4, 5, 6, 7}));
  Lookup("lookup_table_v2", Vector<int64_t>({})).Expect(Iota({0, 2}));
}

TEST(LookupTable, PaddingGivesZeros) {
  Lookup("lookup_table_v2", Vector<int64_t>({1, 2}))
      .Attr("padding_idx", 2)
      .Expect(Dense({2, 2}, {2, 3, 0, 0}));
  Lookup("lookup_table_v2", Vector<int64_t>({9}))
      .Attr("padding_idx", 9)
      .Expect(Dense({1, 2}, {0, 0}));
}

TEST(LookupTable, TheOldSpellingDropsTheLastAxisOfIds) {
  Lookup("lookup_table", Ragged<int64_t>({{0, 0, 2}}, {2, 1}, {2, 1}))
      .Expect(Ragged({{0, 0, 2}}, {2, 2}, {4, 5, 2, 3}));
  Lookup("lookup_table", Ragged<int64_t>({{0, 0}}, {0, 1}, {}))
      .Expect(Ragged({{0, 0}}, {0, 2}, {}));
  Lookup("lookup_table", Dense<int64_t>({1, 2}, {0, 0})).ExpectError("[1, 2]");
}

TEST(LookupTable, RepeatedIdsAddUpInTheGradient) {
  Lookup("lookup_table_v2", RandomIds({35, 2}, 7), Random({7, 37}))
      .Attr("padding_idx", 3)
      .Run({"Out"});
}

// On a GPU the ids are sorted: by comparing them, and in one, two and three passes. Half of them
// are the same, which gives a run long enough to be summed in chunks.
TEST(LookupTable, TheGradientOfManyIds) {
  const auto check = [](int64_t count, int64_t rows, int64_t width) {
    SCOPED_TRACE(Cat(count, " ids in ", rows, " rows of ", width));
    const Tensor random = RandomIds({count}, rows);
    std::vector<int64_t> ids(count);
    // Whole numbers, whose sums are exact in any order.
    const Tensor terms = Converted(RandomIds({count, width}, 100, 1), DType::kFloat32);
    std::vector<float> sums(rows * width);
    for (int64_t i = 0; i < count; ++i) {
      ids[i] = i % 2 == 0 ? rows / 2 : random.values<int64_t>()[i];
      for (int64_t j = 0; ids[i] != 3 && j < width; ++j) {
        sums[ids[i] * width + j] += terms.values<float>()[i * width + j];
      }
    }
    Lookup("lookup_table_v2_backward", Vector<int64_t>(ids), Iota({rows, width}))
        .Input("Out@GRAD", terms)
        .Attr("padding_idx", 3)
        .Expect(Dense({rows, width}, sums));
  };
  check(512, 40, 4);
  check(513, 255, 3);
  check(1500, 256, 8);
  check(20001, 70000, 1);
}

TEST(LookupTable, TheGradientRefusesIdsOutsideTheTable) {
  OpTest("lookup_table_v2_backward")
      .Weight("W", Iota({3, 2}))
      .Input("Ids", Vector<int64_t>({0, 3}))
      .Input("Out@GRAD", Iota({2, 2}))
      .ExpectError("id 3 at row 1 is outside the table's 3 rows");
}

TEST(LookupTable, TheGradientRefusesIdsThatLeaveNoAxisForTheWidth) {
  const Shape deepest = {1, 1, 1, 1, 1, 1, 1, 1, 1};
  Lookup("lookup_table_v2_backward", Dense<int64_t>(deepest, {0}), Iota({1, 64}))
      .Input("Out@GRAD", Iota(deepest))
      .ExpectError("more than 9 dimensions");
}

TEST(LookupTable, RefusesIdsOutsideTheTable) {
  Lookup("lookup_table_v2", Dense<int64_t>({2, 2}, {0, 0, 0, 3}))
      .ExpectError("id 3 at row 1 is outside the table's 3 rows");
  Lookup("lookup_table_v2", Vector<int64_t>({-1})).ExpectError("id -1 at row 0");
}

}  // namespace
}  // namespace lode::test
