#include "tests/ops/sequence/batches.h"

namespace lode::test {
namespace {

TEST(FusedSequenceOps, RecurrentLayersProjectTheirInput) {
  for (const auto& [type, gates] : {std::pair("gru", 3), {"lstm", 4}}) {
    const Tensor x = RandomSequences({3, 0, 2}, {5});
    const Tensor input_weights = Random({5, 2 * gates}, 1);
    const Tensor state_weights = Random({2, 2 * gates}, 2);
    const auto finished = [gates = gates](OpTest test) {
      test.Weight("Bias", Random({1, gates == 4 ? 14 : 6}, 3)).Input("H0", Random({3, 2}, 4));
      return test.Attr("is_reverse", true);
    };
    const Tensor projected =
        OpTest("matmul_v2").Input("X", x).Input("Y", input_weights).Run({"Out"})[0];
    const OpTest plain = OpTest(type).Input("Input", projected).Weight("Weight", state_weights);
    finished(OpTest(Cat("fusion_", type))
                 .Input("X", x)
                 .Weight("WeightX", input_weights)
                 .Weight("WeightH", state_weights))
        .ExpectOutputs({{"Hidden", finished(plain).Run({"Hidden"})[0]}});
  }
}

TEST(FusedSequenceOps, EmbeddingPool) {
  OpTest test("fused_embedding_seq_pool");
  test.Weight("W", Iota({3, 2})).Input("Ids", Ids({{0, 3, 3}}, {2, 1, 2})).Attr("padding_idx", 1);
  test.Expect(Dense({2, 2}, {8, 10, 0, 0}));
  test.Attr("combiner", "mean").ExpectError("combiner");
}

TEST(FusedSequenceOps, PoolAndConcat) {
  OpTest test("fusion_seqpool_concat");
  test.Input("X", Column({{0, 2, 3}}, {1, 3, 5})).Input("X", Column({{0, 0, 2}}, {2, 6}));
  test.Expect(Dense({2, 2}, {4, 0, 5, 8}));
  test.Attr("pooltype", "AVERAGE").Expect(Dense({2, 2}, {2, 0, 5, 4}));
}

TEST(FusedSequenceOps, ConvolutionWithBiasAndRelu) {
  OpTest("fusion_seqconv_eltadd_relu")
      .Input("X", Column({{0, 2, 3}}, {1, 2, 3}))
      .Weight("Filter", Dense({2, 1}, {10, 1}))
      .Weight("Bias", Dense({1, 1}, {-2}))
      .Attr("contextLength", 2)
      .Attr("contextStart", -1)
      .Expect(Column({{0, 2, 3}}, {0, 10, 1}));
}

}  // namespace
}  // namespace lode::test
