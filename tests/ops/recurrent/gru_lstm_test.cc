#include "tests/ops/sequence/batches.h"

#include <cmath>

namespace lode::test {
namespace {

constexpr const char* kGateFunctions[] = {"identity", "sigmoid", "tanh", "relu"};

// Small enough that no state grows without bound.
Tensor StateWeights(int64_t size, int64_t gates) {
  const float limit = 0.5f / std::sqrt(static_cast<float>(size));
  return Random({size, gates * size}, 1, -limit, limit);
}

OpTest RandomGru(const Lengths& lengths, int64_t size, SourceLocation where = {}) {
  return OpTest("gru", where)
      .Input("Input", RandomSequences(lengths, {3 * size}))
      .Weight("Weight", StateWeights(size, 3));
}

OpTest RandomLstm(const Lengths& lengths, int64_t size, bool peepholes, SourceLocation where = {}) {
  return OpTest("lstm", where)
      .Input("Input", RandomSequences(lengths, {4 * size}))
      .Weight("Weight", StateWeights(size, 4))
      .Weight("Bias", Random({1, (peepholes ? 7 : 4) * size}, 2, -0.2, 0.2))
      .Attr("use_peepholes", peepholes);
}

OpTest LinearGru(const Tensor& input, const Tensor& weight, const Tensor& h0,
                 SourceLocation where = {}) {
  return OpTest("gru", where)
      .Input("Input", input)
      .Weight("Weight", weight)
      .Input("H0", h0)
      .Attr("activation", "identity")
      .Attr("gate_activation", "identity");
}

TEST(Gru, OneStepByHand) {
  // u = -0.75 + 1, r = -1 + 2 and c = 1 + 3.
  OpTest test = LinearGru(Ragged({{0, 1}}, {1, 3}, {-0.75, -1, 1}), Dense({1, 3}, {1, 2, 3}),
                          Dense({1, 1}, {1}));
  test.Expect(Column({{0, 1}}, {1.75}));
  test.Attr("origin_mode", true).Expect(Column({{0, 1}}, {3.25}));
  test.Weight("Bias", Dense({1, 3}, {0.25, 1, -2})).Expect(Column({{0, 1}}, {3}));
}

TEST(Gru, WeightIsTwoMatrices) {
  // u = [0, 1], r = [2, 3] and c = 2 * [8, 9].
  LinearGru(Ragged({{0, 1}}, {1, 6}, std::vector(6, 0.0f)), Iota({2, 6}), Dense({1, 2}, {1, 0}))
      .Expect(Ragged({{0, 1}}, {1, 2}, {1, 18}));
}

TEST(Gru, RunsEitherWayThroughTheInnermostSequences) {
  // With u and r at 1, h = x + h.
  const LoD::Levels lod = {{0, 2}, {0, 2, 3}};
  OpTest test = LinearGru(Ragged(lod, {3, 3}, {1, 1, 1, 1, 1, 2, 1, 1, 4}),
                          Dense({1, 3}, {0, 0, 1}), Dense({2, 1}, {10, 20}));
  test.Expect(Column(lod, {11, 13, 24}));
  test.Attr("is_reverse", true).Expect(Column(lod, {13, 12, 24}));
}

TEST(Gru, DefaultsToSigmoidAndTanh) {
  OpTest("gru")
      .Input("Input", Ragged({{0, 1}}, {1, 3}, {1, 0, 0.5}))
      .Weight("Weight", Iota({1, 3}))
      .Expect(Column({{0, 1}}, {0.7310586 * 0.4621172}));
}

TEST(Gru, Refusals) {
  RandomGru({2}, 2).Weight("Bias", Iota({1, 5})).ExpectError("input Bias");
  RandomGru({2, 1}, 2).Input("H0", Iota({1, 2})).ExpectError("input H0");
  RandomGru({2}, 2).Attr("activation", "gelu").ExpectError("activation");
  LinearGru(RandomSequences({1}, {3}), Iota({1, 4}), Iota({1, 1})).ExpectError("input Weight");
  LinearGru(RandomSequences({1}, {4}), Iota({1, 3}), Iota({1, 1})).ExpectError("input Input");
  LinearGru(Iota({1, 3}), Iota({1, 3}), Iota({1, 1})).ExpectError("has no LoD");
}

TEST(Gru, BatchLaw) {
  for (const bool reverse : {false, true}) {
    OpTest::ExpectBatchLaw(
        [&](const Lengths& lengths) {
          return RandomGru(lengths, 5)
              .PerSequence("H0", Random({std::ssize(lengths), 5}, 3))
              .Attr("is_reverse", reverse);
        },
        {"Hidden"});
  }
}

OpTest GruStep(const Tensor& input, const Tensor& state, const Tensor& weight,
               SourceLocation where = {}) {
  return OpTest("gru_unit", where)
      .PerSequence("Input", input)
      .PerSequence("HiddenPrev", state)
      .Weight("Weight", weight);
}

TEST(GruUnit, GivesItsGates) {
  OpTest test =
      GruStep(Dense({1, 3}, {-1.75, -3.5, 1}), Dense({1, 1}, {2}), Dense({1, 3}, {1, 2, 3}));
  test.Attr("activation", 0).Attr("gate_activation", 3).Expect(Dense({1, 1}, {2.5}));
  test.ExpectOutputs({{"Hidden", Dense({1, 1}, {2.5})},
                      {"ResetHiddenPrev", Dense({1, 1}, {1})},
                      {"Gate", Dense({1, 3}, {0.25, 0.5, 4})}});
  test.Attr("activation", 4).ExpectError("no activation 4");
}

TEST(GruUnit, BatchLaw) {
  OpTest::ExpectBatchLaw(
      [](const Lengths& lengths) {
        const int64_t count = std::ssize(lengths);
        return GruStep(Random({count, 15}), Random({count, 5}, 2), StateWeights(5, 3));
      },
      {"Hidden"});
}

TEST(Lstm, OneStepByHand) {
  OpTest test("lstm");
  test.Input("Input", Ragged({{0, 1}}, {1, 4}, {0, 0, 0, 0}))
      .Weight("Weight", Dense({1, 4}, {1, 2, 3, 4}))
      .Input("H0", Dense({1, 1}, {1}))
      .Input("C0", Dense({1, 1}, {2}));
  for (const char* name : {"gate_activation", "cell_activation", "candidate_activation"}) {
    test.Attr(name, "identity");
  }
  // c = 1 * 2 + 2 * 3, and h = 4 * c.
  OpTest plain = OpTest(test).Weight("Bias", Dense({1, 4}, {0, 0, 0, 0}));
  plain.ExpectError("use_peepholes");
  plain.Attr("use_peepholes", false)
      .ExpectOutputs({{"Hidden", Column({{0, 1}}, {32})}, {"Cell", Column({{0, 1}}, {8})}});
  plain.Attr("cell_activation", "sigmoid").Expect(Column({{0, 1}}, {4 * 0.9996646}));
  plain.Attr("cell_activation", "relu")
      .Attr("candidate_activation", "tanh")
      .Expect(Column({{0, 1}}, {4 * (2 * 0.7615942 + 6)}));
  // The input and forget gates see the old cell, and the output gate the new one.
  test.Weight("Bias", Dense({1, 7}, {0, 0, 0, 0, 0.5, 1, -0.25}))
      .ExpectOutputs({{"Hidden", Column({{0, 1}}, {9.75})}, {"Cell", Column({{0, 1}}, {13})}});
}

TEST(Lstm, BatchLaw) {
  for (const bool reverse : {false, true}) {
    OpTest::ExpectBatchLaw(
        [&](const Lengths& lengths) {
          return RandomLstm(lengths, 5, /*peepholes=*/reverse)
              .PerSequence("H0", Random({std::ssize(lengths), 5}, 3))
              .PerSequence("C0", Random({std::ssize(lengths), 5}, 4))
              .Attr("is_reverse", reverse);
        },
        {"Hidden", "Cell"});
  }
}

TEST(Recurrent, PathsAgreeForEveryActivation) {
  for (const char* gate : kGateFunctions) {
    for (const char* other : kGateFunctions) {
      RandomGru({3, 2}, 9).Attr("gate_activation", gate).Attr("activation", other).Run({"Hidden"});
      RandomLstm({3, 2}, 9, /*peepholes=*/true)
          .Attr("gate_activation", gate)
          .Attr("cell_activation", gate)
          .Attr("candidate_activation", other)
          .Run({"Hidden", "Cell"});
    }
  }
}

// On a GPU the weights of these fit in shared memory, fit in part, and go to cuBLAS.
TEST(Recurrent, PathsAgreeForEverySize) {
  for (const int64_t size : {1, 32, 150, 300}) {
    RandomGru({2, 0, 3, 1, 2}, size).Attr("is_reverse", true).Run({"Hidden"});
    RandomLstm({2, 0, 3, 1, 2}, size, /*peepholes=*/true).Run({"Hidden", "Cell"});
  }
}

TEST(Recurrent, PathsAgreeForManySequences) {
  Lengths lengths(150);
  for (size_t s = 0; s < lengths.size(); ++s) lengths[s] = static_cast<int64_t>(s * 7 % 5);
  RandomGru(lengths, 8).Run({"Hidden"});
  RandomLstm(lengths, 8, /*peepholes=*/false).Run({"Hidden"});
}

// On a GPU, the gradient of so many sequences goes step by step even for a small layer.
TEST(Recurrent, PathsAgreeForOverAThousandSequences) {
  Lengths lengths(1030);
  for (size_t s = 0; s < lengths.size(); s += 50) lengths[s] = static_cast<int64_t>(s % 3 + 1);
  const Tensor states = Random({std::ssize(lengths), 2});
  RandomGru(lengths, 2).Input("H0", states).Run({"Hidden"});
  RandomLstm(lengths, 2, /*peepholes=*/true)
      .Input("H0", states)
      .Input("C0", states)
      .Run({"Hidden"});
}

}  // namespace
}  // namespace lode::test
