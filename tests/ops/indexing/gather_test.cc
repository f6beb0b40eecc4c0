#include "tests/ops/shape/by_position.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

Tensor Places(const Shape& shape, const std::vector<int64_t>& values) {
  return Dense<int64_t>(shape, values);
}

TEST(Gather, PicksAlongAnAxis) {
  const auto gather = OpTest("gather").Input("X", Iota({3, 2}));
  OpTest(gather).Input("Index", Places({2, 1}, {2, -3})).Expect(Dense({2, 2}, {4, 5, 0, 1}));
  OpTest(gather)
      .Input("Index", Dense<int32_t>({}, {1}))
      .Input("Axis", Vector<int32_t>({1}))
      .Expect(Vector({1, 3, 5}));
  OpTest(gather).Input("Index", Places({0}, {})).Expect(Iota({0, 2}));
  OpTest(gather).Input("Index", Places({2}, {0, 3})).ExpectError("index 3 at position 1");
  OpTest(gather).Input("Index", Places({1, 2}, {0, 0})).ExpectError("a list or a column");
}

TEST(IndexSelect, EqualsPickingOneByOne) {
  const Tensor index = RandomIds({301}, 7);
  for (const DType dtype : kMovedDTypes) {
    for (const int64_t inner : {1, 20}) {
      const Tensor x = Numbered({5, 7, inner}, dtype);
      OpTest("index_select")
          .Input("X", x)
          .Input("Index", index)
          .Attr("dim", -2)
          .Expect(ByPosition(x, {5, 301, inner}, [&](const Shape& at) {
            return at.With(1, index.values<int64_t>()[at[1]]);
          }));
    }
  }
}

TEST(GatherNd, PicksByCoordinates) {
  const auto gather = OpTest("gather_nd").Input("X", Iota({3, 2}));
  OpTest(gather).Input("Index", Places({2, 2}, {2, 0, 0, -1})).Expect(Vector({4, 1}));
  OpTest(gather).Input("Index", Places({1}, {1})).Expect(Vector({2, 3}));
  OpTest(gather).Input("Index", Places({1, 0}, {})).Expect(Iota({1, 3, 2}));
  OpTest(gather).Input("Index", Places({2}, {2, 2})).ExpectError("outside an axis of size 2");
  OpTest(gather).Input("Index", Places({3}, {0, 0, 0})).ExpectError("at most the rank");
}

TEST(TakeAlongAxis, PicksElements) {
  const Tensor index = Places({2, 2}, {2, 0, 1, 1});
  const auto take = OpTest("take_along_axis").Input("Input", Iota({3, 3})).Input("Index", index);
  OpTest(take).Attr("Axis", 0).Expect(Dense({2, 2}, {6, 1, 3, 4}));
  OpTest("index_sample")
      .Input("X", Iota({2, 3}))
      .Input("Index", index)
      .Expect(Dense({2, 2}, {2, 0, 4, 4}));
  OpTest("index_sample").Input("X", Iota({1, 3})).Input("Index", index).ExpectError("no larger");
}

TEST(GatherTree, FollowsParents) {
  const auto tree = OpTest("gather_tree").Input("Ids", Places({2, 1, 2}, {5, 6, 7, 8}));
  OpTest(tree)
      .Input("Parents", Places({2, 1, 2}, {0, 0, 1, 1}))
      .Expect(Places({2, 1, 2}, {6, 6, 7, 8}));
  OpTest(tree).Input("Parents", Places({2, 1, 2}, {0, 0, 2, 1})).ExpectError("index 2");
}

TEST(Scatter, KeepsTheLastOrTheSum) {
  const auto scatter = [](const std::vector<int64_t>& ids, const Tensor& updates) {
    return OpTest("scatter")
        .Input("X", Vector({1, 2, 3}))
        .Input("Ids", Vector<int64_t>(ids))
        .Input("Updates", updates);
  };
  scatter({2, 2}, Vector({10, 20})).Expect(Vector({1, 2, 20}));
  scatter({2, 2}, Vector({10, 20})).Attr("overwrite", false).Expect(Vector({1, 2, 30}));
  scatter({}, Vector({})).Attr("overwrite", false).Expect(Vector({1, 2, 3}));
  scatter({3}, Vector({10})).ExpectError("index 3");
  scatter({0, 1}, Vector({10})).ExpectError("Updates has shape [1]");
}

TEST(Scatter, AddsByCoordinatesOrAlongAnAxis) {
  const Tensor x = Iota({2, 2});
  OpTest("scatter_nd_add")
      .Input("X", x)
      .Input("Index", Places({2, 2}, {1, 0, 1, 0}))
      .Input("Updates", Vector({10, 20}))
      .Expect(Dense({2, 2}, {0, 1, 32, 3}));
  OpTest("index_add")
      .Input("X", x)
      .Input("Index", Places({1}, {1}))
      .Input("AddValue", Dense({2, 1}, {10, 20}))
      .Attr("axis", 1)
      .Expect(Dense({2, 2}, {0, 11, 2, 23}));
}

TEST(PutAlongAxis, CombinesElements) {
  const auto put = [](const char* rule) {
    return OpTest("put_along_axis")
        .Input("Input", Vector({2, 3}))
        .Input("Index", Places({2}, {1, 1}))
        .Input("Value", Vector({5, 4}))
        .Attr("Axis", 0)
        .Attr("Reduce", rule);
  };
  put("assign").Expect(Vector({2, 4}));
  put("add").Expect(Vector({2, 12}));
  put("multiply").Expect(Vector({2, 60}));
  put("amin").Expect(Vector({2, 3}));
  put("amax").Expect(Vector({2, 5}));
  put("median").ExpectError("'Reduce' is 'median'");
}

// Enough for a GPU to sort them by digits, and each place is picked many times.
TEST(Scatter, PathsAgreeOnManyRepeatedIndices) {
  const Tensor x = Random({7, 4});
  const Tensor index = RandomIds({600}, 6);
  OpTest("gather").Input("X", x).Input("Index", index).Run({"Out"});
  for (const bool overwrite : {false, true}) {
    OpTest("scatter")
        .Input("X", x)
        .Input("Ids", index)
        .Input("Updates", Random({600, 4}))
        .Attr("overwrite", overwrite)
        .Run({"Out"});
  }
  OpTest("index_add")
      .Input("X", Random({2, 7, 3}))
      .Input("Index", index)
      .Input("AddValue", Random({2, 600, 3}))
      .Attr("axis", 1)
      .Run({"Out"});
  for (const char* rule : {"assign", "add", "mul", "amin", "amax"}) {
    OpTest("put_along_axis")
        .Input("Input", x)
        .Input("Index", RandomIds({200, 3}, 7))
        .Input("Value", Random({200, 3}, 1, 0.9, 1.1))
        .Attr("Axis", 0)
        .Attr("Reduce", rule)
        .Run({"Result"});
  }
}

TEST(IndexPut, TakesListsAndMasks) {
  const auto put = [](const Tensor& index, const Tensor& value) {
    return OpTest("index_put")
        .Input("x", Iota({2, 2}))
        .Input("indices", index)
        .Input("value", value);
  };
  put(Places({1}, {-1}), Vector({8, 9})).Expect(Dense({2, 2}, {0, 1, 8, 9}));
  put(Places({2}, {1, 1}), Vector({10}))
      .Input("indices", Dense<int32_t>({}, {0}))
      .Attr("accumulate", true)
      .Expect(Dense({2, 2}, {0, 1, 22, 3}));
  put(Dense<bool>({2, 2}, {false, true, true, false}), Vector({8, 9}))
      .Expect(Dense({2, 2}, {0, 8, 9, 3}));
  put(Vector<bool>({false, false}), Vector({8})).Expect(Iota({2, 2}));
  put(Vector<bool>({true}), Vector({8})).ExpectError("a mask has shape [1]");
  put(Places({1}, {0}), Iota({3})).ExpectError("does not broadcast");
}

TEST(Nonzero, ListsCoordinates) {
  OpTest("where_index")
      .Input("Condition", Dense({2, 2}, {0, 0.5, kNaN, -0.0}))
      .Expect(Places({2, 2}, {0, 1, 1, 0}));
  OpTest("where_index").Input("Condition", Vector<bool>({false})).Expect(Places({0, 1}, {}));
}

TEST(MaskedSelect, BroadcastsTheMask) {
  const auto select = OpTest("masked_select").Input("X", Iota({2, 2}));
  OpTest(select).Input("Mask", Vector<bool>({false, true})).Expect(Vector({1, 3}));
  OpTest(select).Input("Mask", Dense<bool>({}, {false})).Expect(Vector({}));
  OpTest(select).Input("Mask", Vector<bool>({true, true, true})).ExpectError("broadcast");
}

TEST(Unique, SortsOrKeepsTheOrder) {
  const auto unique = OpTest("unique").Input("X", Vector({3, 1, 3, 2}));
  OpTest(unique).ExpectOutputs({{"Out", Vector({3, 1, 2})}, {"Index", Places({4}, {0, 1, 0, 2})}});
  OpTest(unique)
      .Attr("is_sorted", true)
      .ExpectOutputs({{"Out", Vector({1, 2, 3})},
                      {"Indices", Places({3}, {1, 3, 0})},
                      {"Counts", Places({3}, {1, 1, 2})}});
  OpTest("unique")
      .Input("X", Vector({kNaN, 1, kNaN, 0}))
      .Attr("is_sorted", true)
      .Expect(Vector({0, 1, kNaN, kNaN}));
}

TEST(Scatter, RefusesToPickMoreAxesThanATensorCanHave) {
  const Tensor x = Iota({1, 2, 50});
  const Tensor index = RandomIds({1, 1, 1, 1, 1, 1, 1, 1, 1}, 1);
  OpTest("scatter_nd_add")
      .Input("X", x)
      .Input("Index", index)
      .Input("Updates", Iota({1, 1, 1, 1, 1, 1, 1, 1, 2}))
      .ExpectError("more than 9 dimensions");
}

}  // namespace
}  // namespace lode::test
