#include "tests/support/op_test.h"

namespace lode::test {
namespace {

Tensor Longs(const std::vector<int64_t>& values) { return Vector<int64_t>(values); }

TEST(Histogram, IncludesBothEnds) {
  const auto histogram = OpTest("histogram").Attr("bins", 2);
  OpTest(histogram)
      .Input("X", Vector({-1, 0, 1.9, 2, 4, kNaN}))
      .Attr("max", 4)
      .Expect(Longs({2, 2}));
  OpTest(histogram).Input("X", Longs({5, 6, 9})).Expect(Longs({2, 1}));
  OpTest(histogram).Input("X", Vector({3, 3})).Expect(Longs({0, 2}));
  OpTest(histogram).Input("X", Vector({0, kInf})).ExpectError("must be finite");
}

TEST(Bincount, CountsOrWeighs) {
  const auto count = OpTest("bincount").Input("X", Longs({2, 0, 2}));
  OpTest(count).Attr("minlength", 4).Expect(Longs({1, 0, 2, 0}));
  OpTest(count).Input("Weights", Vector({0.5, 2, 1})).Expect(Vector({2, 0, 1.5}));
  OpTest("bincount").Input("X", Longs({1, -1})).ExpectError("element 1 of X is -1");
}

TEST(Searchsorted, SearchesOneRowOrEach) {
  const auto search = OpTest("searchsorted").Input("SortedSequence", Vector({1, 2, 2, 4}));
  OpTest(search).Input("Values", Vector({2, -kInf, kNaN})).Expect(Longs({1, 0, 4}));
  OpTest(search)
      .Input("Values", Longs({2}))
      .Attr("right", true)
      .Attr("out_int32", true)
      .Expect(Vector<int32_t>({3}));
  const auto rows = OpTest("searchsorted").Input("SortedSequence", Iota({2, 3}));
  OpTest(rows).Input("Values", Dense({2, 1}, {3.5, 3.5})).Expect(Dense<int64_t>({2, 1}, {3, 1}));
  OpTest(rows).Input("Values", Iota({3, 1})).ExpectError("all axes but the last");
}

TEST(SegmentPool, LeavesZerosForMissingIds) {
  const auto pool = [](const char* type, const Tensor& ids) {
    return OpTest("segment_pool")
        .Input("X", Dense({3, 1}, {1, 3, -2}))
        .Input("SegmentIds", ids)
        .Attr("pooltype", type);
  };
  for (const auto& [type, first] : {std::pair("SUM", 4.0f), {"MEAN", 2}, {"MIN", 1}, {"MAX", 3}})
    pool(type, Longs({0, 0, 2})).Expect(Dense({3, 1}, {first, 0, -2}));
  pool("SUM", Longs({0, 2, 1})).ExpectError("id 2 is 1");
}

TEST(Unique, ComparesSlicesAlongAnAxis) {
  const Tensor x = Dense<int64_t>({2, 4}, {2, 1, 1, 2, 0, 5, 5, 0});
  OpTest("unique")
      .Input("X", x)
      .Ints("axis", {-1})
      .Attr("is_sorted", true)
      .ExpectOutputs({{"Out", Dense<int64_t>({2, 2}, {1, 2, 5, 0})},
                      {"Indices", Longs({1, 0})},
                      {"Index", Longs({1, 0, 0, 1})},
                      {"Counts", Longs({2, 2})}});
  OpTest("unique_consecutive")
      .Input("X", x)
      .Ints("axis", {1})
      .ExpectOutputs({{"Out", Dense<int64_t>({2, 3}, {2, 1, 2, 0, 5, 0})},
                      {"Index", Longs({0, 1, 1, 2})},
                      {"Counts", Longs({1, 2, 1})}});
  OpTest("unique")
      .Input("X", Dense({2, 2}, {3, 4, 1, 2}))
      .Ints("axis", {0})
      .Attr("is_sorted", true)
      .Expect(Dense({2, 2}, {1, 2, 3, 4}));
  OpTest("unique_consecutive").Input("X", Iota({2, 2})).Expect(Iota({4}));
  OpTest("unique_with_counts")
      .Input("X", Longs({7, 3, 7}))
      .Attr("dtype", DType::kInt32)
      .ExpectOutputs({{"Out", Longs({7, 3})}, {"Count", Vector<int32_t>({2, 1})}});
}

TEST(ShardIndex, KeepsTheIdsOfOneShard) {
  const auto shard =
      OpTest("shard_index").Attr("index_num", 5).Attr("nshards", 2).Attr("shard_id", 1);
  OpTest(shard).Input("X", Longs({2, 3, 4})).Expect(Longs({-1, 0, 1}));
  OpTest(shard).Input("X", Longs({5})).ExpectError("outside the index_num");
}

TEST(Hash, GivesPaddlesBuckets) {
  const auto hash =
      OpTest("hash").Input("X", Ragged<int32_t>({{0, 2}}, {2, 1}, {5, 8})).Attr("num_hash", 2);
  OpTest(hash)
      .Attr("mod_by", 10000)
      .Expect(Ragged<int32_t>({{0, 2}}, {2, 2, 1}, {3481, 7475, 1719, 5986}));
  OpTest(hash).Attr("mod_by", 0).ExpectError("must be positive");
}

TEST(Multiplex, PicksEachRow) {
  const auto pick =
      OpTest("multiplex").Input("X", Iota({2, 2})).Input("X", Dense({2, 2}, {9, 8, 7, 6}));
  OpTest(pick).Input("Ids", Dense<int32_t>({2, 1}, {1, 0})).Expect(Dense({2, 2}, {9, 8, 2, 3}));
  OpTest(pick).Input("Ids", Dense<int32_t>({2, 1}, {2, 0})).ExpectError("index 2");
}

TEST(PutAlongAxis, TakesSurplusValuesAMeanAndNoSelf) {
  const auto put = OpTest("put_along_axis")
                       .Input("Input", Dense({1, 2}, {3, 7}))
                       .Input("Index", Dense<int64_t>({1, 2}, {0, 0}))
                       .Attr("Axis", 1);
  OpTest(put)
      .Input("Value", Dense({2, 3}, {2, 4, 9, 9, 9, 9}))
      .Attr("Reduce", "mul")
      .Expect(Dense({1, 2}, {24, 7}));
  const auto both = OpTest(put).Input("Value", Dense({1, 2}, {2, 10}));
  OpTest(both).Attr("Reduce", "mean").Expect(Dense({1, 2}, {5, 7}));
  for (const auto& [rule, first] : {std::pair("mean", 6.0f), {"add", 12}, {"mul", 20}, {"amin", 2}})
    OpTest(both).Attr("Reduce", rule).Attr("Include_self", false).Expect(Dense({1, 2}, {first, 7}));
}

}  // namespace
}  // namespace lode::test
