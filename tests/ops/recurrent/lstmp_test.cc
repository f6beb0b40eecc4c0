#include <cmath>

#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest PeepingLayer(const char* type, const Lengths& lengths, int64_t width) {
  const int64_t count = std::ssize(lengths);
  return OpTest(type)
      .Input("Input", RandomSequences(lengths, {8}))
      .Weight("Weight", Random({width, 8}, 1))
      .Weight("Bias", Random({1, 14}, 2))
      .PerSequence("H0", Random({count, width}, 3))
      .PerSequence("C0", Random({count, 2}, 4));
}

TEST(Lstmp, IsLstmIfItProjectsNothing) {
  for (const bool reverse : {false, true}) {
    const std::vector<Tensor> plain =
        PeepingLayer("lstm", {3, 1}, 2).Attr("is_reverse", reverse).Run({"Hidden", "Cell"});
    PeepingLayer("lstmp", {3, 1}, 2)
        .Attr("is_reverse", reverse)
        .Weight("ProjWeight", Dense({2, 2}, {1, 0, 0, 1}))
        .Attr("proj_activation", "identity")
        .ExpectOutputs({{"Projection", plain[0]}, {"Cell", plain[1]}});
  }
}

TEST(Lstmp, ClipsItsCellAndItsProjection) {
  const auto layer = OpTest("lstmp")
                         .Input("Input", Ragged({{0, 1}}, {1, 4}, {30, 30, 0, 30}))
                         .Weight("Weight", Iota({1, 4}))
                         .Weight("ProjWeight", Dense({1, 1}, {2}))
                         .Weight("Bias", Dense({1, 4}, {0, 0, 0, 0}))
                         .Attr("cell_clip", 0.5f);
  const auto plain = OpTest(layer).Attr("use_peepholes", false);
  OpTest(plain).Expect(Ragged({{0, 1}}, {1, 1}, {std::tanh(2 * std::tanh(0.5F))}));
  OpTest(plain).Attr("proj_clip", 0.25f).Expect(Ragged({{0, 1}}, {1, 1}, {0.25}));
  layer.ExpectError("must have shape [1, 7]");
}

TEST(Lstmp, KeepsSequencesApart) {
  OpTest::ExpectBatchLaw(
      [](const Lengths& lengths) {
        return PeepingLayer("lstmp", lengths, 3).Weight("ProjWeight", Random({2, 3}, 5));
      },
      {"Projection", "Cell"});
}

}  // namespace
}  // namespace lode::test
