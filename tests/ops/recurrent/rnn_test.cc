#include "ops/simd/base/targets.h"
#include "tests/ops/sequence/batches.h"

#include <cmath>

namespace lode::test {
namespace {

struct RnnSizes {
  int64_t steps = 3;
  int64_t sequences = 2;
  int hidden = 5;
  int layers = 2;
  int directions = 2;
};

constexpr std::pair<const char*, int> kModesAndGates[] = {
    {"LSTM", 4}, {"GRU", 3}, {"RNN_TANH", 1}, {"RNN_RELU", 1}};

// Has all but Input and PreState.
OpTest RnnWeights(const char* mode, int gates, const RnnSizes& sizes, SourceLocation where = {}) {
  OpTest test("rnn", where);
  const int64_t columns = int64_t{gates} * sizes.hidden;
  const int cells = sizes.layers * sizes.directions;
  const float limit = 1 / std::sqrt(static_cast<float>(sizes.hidden));
  for (int i = 0; i < cells; ++i) {
    const int64_t depth = i < sizes.directions ? 4 : sizes.directions * sizes.hidden;
    test.Weight("WeightList", Random({columns, depth}, i, -limit, limit));
    test.Weight("WeightList", Random({columns, sizes.hidden}, cells + i, -limit, limit));
  }
  for (int i = 0; i < 2 * cells; ++i) test.Weight("WeightList", Random({columns}, i));
  return test.Attr("mode", mode)
      .Attr("hidden_size", sizes.hidden)
      .Attr("num_layers", sizes.layers)
      .Attr("is_bidirec", sizes.directions == 2);
}

OpTest RandomRnn(const char* mode, int gates, const RnnSizes& sizes, SourceLocation where = {}) {
  OpTest test = RnnWeights(mode, gates, sizes, where);
  test.Input("Input", Random({sizes.steps, sizes.sequences, 4}));
  const Shape state = {int64_t{sizes.layers} * sizes.directions, sizes.sequences, sizes.hidden};
  for (int i = 0; i < (gates == 4 ? 2 : 1); ++i) test.Input("PreState", Random(state, i));
  return test;
}

std::vector<std::string> RnnOutputs(int gates) {
  std::vector<std::string> slots(gates == 4 ? 3 : 2, "State");
  slots[0] = "Out";
  return slots;
}

// One unit, for one step from a state of 1, on an input of 1. Gate g's input adds up to g + 1, and
// its state to -(g + 1) / 2.
OpTest OneUnit(const char* mode, int gates, SourceLocation where = {}) {
  const auto scaled = [&](const Shape& shape, float scale) {
    std::vector<float> values(gates);
    for (int g = 0; g < gates; ++g) values[g] = scale * static_cast<float>(g + 1);
    return Dense(shape, values);
  };
  return OpTest("rnn", where)
      .Input("Input", Dense({1, 1, 1}, {1}))
      .Input("PreState", Dense({1, 1, 1}, {1}))
      .Weight("WeightList", scaled({gates, 1}, 0.75))
      .Weight("WeightList", scaled({gates, 1}, -1))
      .Weight("WeightList", scaled({gates}, 0.25))
      .Weight("WeightList", scaled({gates}, 0.5))
      .Attr("mode", mode)
      .Attr("hidden_size", 1);
}

TEST(Rnn, EachModeByHand) {
  const auto one = [](float value) { return Dense({1, 1, 1}, {value}); };
  const auto sigmoid = [](float x) { return 1 / (1 + std::exp(-x)); };
  OneUnit("RNN_RELU", 1).Expect(one(0.5));
  OneUnit("RNN_TANH", 1).Expect(one(std::tanh(0.5f)));
  const float proposal = std::tanh(3 - 1.5f * sigmoid(0.5));
  OneUnit("GRU", 3).Expect(one(sigmoid(1) + (1 - sigmoid(1)) * proposal));
  const float cell = sigmoid(1) * 2 + sigmoid(0.5) * std::tanh(1.5f);
  const Tensor hidden = one(sigmoid(2) * std::tanh(cell));
  OneUnit("LSTM", 4)
      .Input("PreState", one(2))
      .ExpectOutputs({{"Out", hidden}, {"State", hidden}, {"State", one(cell)}});
}

TEST(Rnn, BothDirectionsStopAtEachLength) {
  OpTest test("rnn");
  // Each direction sums its inputs.
  for (int i = 0; i < 4; ++i) test.Weight("WeightList", Dense({1, 1}, {1}));
  for (int i = 0; i < 4; ++i) test.Weight("WeightList", Vector({0}));
  test.Input("Input", Dense({2, 3, 1}, {1, 4, kNaN, 2, kNaN, kNaN}))
      .Input("PreState", Dense({2, 3, 1}, {10, 20, 30, 40, 50, 60}))
      .Input("SequenceLength", Vector<int32_t>({2, 1, 0}))
      .Attr("mode", "RNN_RELU")
      .Attr("hidden_size", 1)
      .Attr("is_bidirec", true)
      .ExpectOutputs({{"Out", Dense({2, 3, 2}, {11, 43, 24, 54, 0, 0, 13, 42, 0, 0, 0, 0})},
                      {"State", Dense({2, 3, 1}, {13, 24, 30, 43, 54, 60})}});
}

TEST(Rnn, PathsAgree) {
  for (const auto& [mode, gates] : kModesAndGates) {
    SCOPED_TRACE(mode);
    RandomRnn(mode, gates, {.hidden = 17, .layers = 3, .directions = 1}).Run(RnnOutputs(gates));
    RandomRnn(mode, gates, {.steps = 0}).Run(RnnOutputs(gates));
    RandomRnn(mode, gates, {.sequences = 0}).Run(RnnOutputs(gates));
    RandomRnn(mode, gates, {.sequences = 5})
        .Input("SequenceLength", Counts({0, 3, 1, 0, 2}))
        .Run(RnnOutputs(gates));
  }
  // Only some of these weights fit in a GPU's shared memory.
  RandomRnn("GRU", 3, {.hidden = 150, .layers = 1}).Run(RnnOutputs(3));
  RandomRnn("GRU", 3, {.hidden = 300, .layers = 1})
      .Input("SequenceLength", Counts({1, 3}))
      .Run(RnnOutputs(3));
}

TEST(Rnn, PathsAgreeOnEachInstructionSet) {
  for (int target = 0; target <= static_cast<int>(simd::BestTarget()); ++target) {
    simd::CurrentTarget() = static_cast<simd::Target>(target);
    for (const auto& [mode, gates] : kModesAndGates) {
      for (const int hidden : {7, 16, 17}) {
        SCOPED_TRACE(Cat(mode, " of ", hidden, " on target ", target));
        RandomRnn(mode, gates, {.hidden = hidden, .layers = 1}).Run(RnnOutputs(gates));
      }
    }
  }
}

// Sequence s of a tensor whose second axis is the sequences.
Tensor SequenceOnAxis1(const Tensor& batch, int64_t s) {
  const Shape& shape = batch.shape();
  std::vector<float> values;
  for (int64_t i = 0; i < shape[0]; ++i) {
    const auto row = batch.values<float>().subspan((i * shape[1] + s) * shape[2], shape[2]);
    values.insert(values.end(), row.begin(), row.end());
  }
  return Dense(shape.With(1, 1), values);
}

// ExpectBatchLaw splits the first axis, which here is time.
TEST(Rnn, BatchLaw) {
  const Lengths lengths = {0, 3, 0, 1, 2, 0};
  const Tensor input = Random({3, 6, 4});
  const Tensor state = Random({4, 6, 5}, 1);
  for (const auto& [mode, gates] : kModesAndGates) {
    const OpTest weights = RnnWeights(mode, gates, {});
    const std::vector<std::string> slots = RnnOutputs(gates);
    const auto run = [&](const Tensor& x, const Tensor& initial, const Lengths& steps) {
      OpTest test = OpTest(weights).Input("Input", x).Input("SequenceLength", Counts(steps));
      for (size_t i = 1; i < slots.size(); ++i) test.Input("PreState", initial);
      return test.Run(slots);
    };
    const std::vector<Tensor> whole = run(input, state, lengths);
    for (int64_t s = 0; s < std::ssize(lengths); ++s) {
      const auto alone = run(SequenceOnAxis1(input, s), SequenceOnAxis1(state, s), {lengths[s]});
      for (size_t i = 0; i < slots.size(); ++i) {
        EXPECT_TRUE(Near(SequenceOnAxis1(whole[i], s), alone[i])) << mode << ", sequence " << s;
      }
    }
  }
}

TEST(Rnn, Refusals) {
  const auto gru = [] { return RandomRnn("GRU", 3, {}); };
  gru().Input("SequenceLength", Counts({4, 1})).ExpectError("length 4 at position 0");
  gru().Input("SequenceLength", Counts({1})).ExpectError("input SequenceLength");
  gru().Attr("num_layers", 1).ExpectError("WeightList has 16 tensors");
  gru().Attr("hidden_size", 4).ExpectError("tensor 0 of WeightList");
  gru().Attr("hidden_size", 0).ExpectError("hidden_size is 0");
  gru().Attr("dropout_prob", 0.5f).ExpectError("dropout_prob");
  gru().Attr("mode", "SRU").ExpectError("mode");
  OneUnit("LSTM", 4).ExpectError("PreState has 1 tensors");
  OneUnit("LSTM", 4).Input("PreState", Iota({1, 2, 1})).ExpectError("input PreState");
}

}  // namespace
}  // namespace lode::test
