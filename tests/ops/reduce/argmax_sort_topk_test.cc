#include "tests/support/op_test.h"

namespace lode::test {
namespace {

TEST(ArgExtreme, FindsTheFirst) {
  const Tensor x = Dense({2, 3}, {1, 5, 5, 7, 0, 0});
  OpTest("arg_max").Input("X", x).Expect(Vector<int64_t>({1, 0}));
  OpTest("arg_min").Input("X", x).Expect(Vector<int64_t>({0, 1}));
  OpTest("arg_max")
      .Input("X", x)
      .Attr("axis", 0)
      .Attr("keepdims", true)
      .Attr("dtype", DType::kInt32)
      .Expect(Dense<int32_t>({1, 3}, {1, 0, 0}));
  OpTest("arg_max").Input("X", x).Attr("flatten", true).Expect(Dense<int64_t>({}, {3}));
  OpTest("arg_min").Input("X", Vector<int64_t>({4, -4})).Expect(Dense<int64_t>({}, {1}));
  OpTest("arg_max")
      .Input("X", x)
      .VariableAttr("axis", Vector<int64_t>({0}))
      .Expect(Vector<int64_t>({1, 0, 0}));
}

TEST(ArgExtreme, SearchesLongLines) {
  for (const int64_t size : {40, 1000}) {
    std::vector<float> values(2 * size);
    values[size - 7] = values[size - 1] = 1;
    values[21] = values[size + 3] = -1;
    values[size + 33] = values[size + 35] = kNaN;
    const Tensor x = Dense({2, size}, values);
    OpTest("arg_max").Input("X", x).Expect(Vector<int64_t>({size - 7, 33}));
    OpTest("arg_min").Input("X", x).Expect(Vector<int64_t>({21, 33}));
  }
}

TEST(ArgExtreme, PathsAgreeOnManyShortLinesAndColumns) {
  Tensor x = Converted(RandomIds({3, 5, 301, 3}, 4), DType::kFloat32);
  for (int64_t i = 0; i < x.numel(); i += 7)
    x.mutable_values<float>()[i] = i % 5 == 0 ? kNaN : -kInf;
  for (const char* type : {"arg_max", "arg_min"}) {
    for (const int axis : {0, 1, 2, 3}) OpTest(type).Input("X", x).Attr("axis", axis).Run({"Out"});
  }
}

TEST(ArgExtreme, KeepsLoD) {
  OpTest("arg_max")
      .Input("X", Ragged({{0, 0, 2}}, {2, 2}, {0, 1, 1, 0}))
      .Expect(Ragged<int64_t>({{0, 0, 2}}, {2}, {1, 0}));
}

TEST(ArgExtreme, RefusesBadArguments) {
  OpTest("arg_max").Input("X", Iota({2, 0})).ExpectError("nothing to choose from");
  OpTest("arg_max").Input("X", Iota({2})).Attr("dtype", DType::kBool).ExpectError("int32 or int64");
}

TEST(Argsort, IsStableAndPutsNaNHighest) {
  const Tensor x = Vector({2, kNaN, 1, 2});
  OpTest("argsort").Input("X", x).ExpectOutputs(
      {{"Out", Vector({1, 2, 2, kNaN})}, {"Indices", Vector<int64_t>({2, 0, 3, 1})}});
  OpTest("argsort")
      .Input("X", x)
      .Attr("descending", true)
      .ExpectOutputs(
          {{"Out", Vector({kNaN, 2, 2, 1})}, {"Indices", Vector<int64_t>({1, 0, 3, 2})}});
}

TEST(TopK, Values) {
  const Tensor x = Dense({3, 2}, {1, 6, 5, 4, 3, 2});
  OpTest("top_k").Input("X", x).Expect(Dense({3, 1}, {6, 5, 3}));
  OpTest("top_k_v2")
      .Input("X", x)
      .Input("K", Vector<int32_t>({2}))
      .Attr("axis", 0)
      .Attr("largest", false)
      .ExpectOutputs({{"Out", Dense({2, 2}, {1, 2, 3, 4})},
                      {"Indices", Dense<int64_t>({2, 2}, {0, 2, 2, 1})}});
  OpTest("top_k_v2").Input("X", Iota({100})).Attr("k", 2).Expect(Vector({99, 98}));
  OpTest("top_k_v2").Input("X", x).Attr("k", 3).ExpectError("k is 3");
  OpTest("top_k_v2").Input("X", x).Attr("k", -1).ExpectError("k is -1");
}

// A GPU merges five runs of each line, with many ties between them.
TEST(TopK, PathsAgreeOnLongLines) {
  const Tensor ties = RandomIds({2, 300, 3}, 40);
  for (const bool largest : {false, true}) {
    OpTest("argsort").Input("X", ties).Attr("axis", 1).Attr("descending", largest).Run({"Indices"});
    for (const int k : {1, 5, 100}) {
      const auto top = [&](const Tensor& x) {
        return OpTest("top_k_v2")
            .Input("X", x)
            .Attr("k", k)
            .Attr("axis", 1)
            .Attr("largest", largest);
      };
      top(ties).Run({"Out", "Indices"});
      top(Random({3, 300})).Run({"Out", "Indices"});
    }
  }
}

TEST(TopK, TakesTheOneValueOfA0DTensorWhateverKIs) {
  OpTest("top_k_v2").Input("X", Dense({}, {3})).Attr("k", INT64_MIN).Expect(Dense({}, {3}));
}

}  // namespace
}  // namespace lode::test
