#include "ops/simd/recurrent/recurrent.h"

#include <cmath>

#include "tests/ops/simd/kernel_testing.h"

namespace lode::simd {
namespace {

using Doubles = std::vector<double>;

double PlainSigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// Adds h times a matrix of `columns` columns to `x`.
void AddProjection(const Doubles& h, const float* weights, int64_t columns, double* x) {
  for (int64_t k = 0; k < std::ssize(h); ++k) {
    for (int64_t j = 0; j < columns; ++j) x[j] += h[k] * weights[k * columns + j];
  }
}

void PlainGruStep(Doubles x, const float* weights, bool origin_mode, Doubles& h) {
  const int64_t d = std::ssize(h);
  AddProjection(h, weights, 2 * d, x.data());
  Doubles reset = h;
  for (int64_t i = 0; i < d; ++i) reset[i] *= PlainSigmoid(x[d + i]);
  AddProjection(reset, weights + 2 * d * d, d, x.data() + 2 * d);
  for (int64_t i = 0; i < d; ++i) {
    const double u = PlainSigmoid(x[i]);
    const double c = std::tanh(x[2 * d + i]);
    h[i] = origin_mode ? u * h[i] + (1 - u) * c : (1 - u) * h[i] + u * c;
  }
}

void PlainLstmStep(Doubles x, const float* weights, const float* peepholes, Doubles& h,
                   Doubles& c) {
  const int64_t d = std::ssize(h);
  AddProjection(h, weights, 4 * d, x.data());
  for (int64_t i = 0; i < d; ++i) {
    const auto gate = [&](int64_t g) {
      return PlainSigmoid(x[g * d + i] + (peepholes ? peepholes[(g - 1) * d + i] * c[i] : 0));
    };
    c[i] = gate(2) * c[i] + gate(1) * std::tanh(x[i]);
    h[i] = gate(3) * std::tanh(c[i]);
  }
}

Doubles InitialState(const float* states, int64_t sequence, int64_t d) {
  return states ? Doubles(states + sequence * d, states + (sequence + 1) * d) : Doubles(d);
}

// A GRU if `gates` is 3, and otherwise an LSTM.
void PlainLayer(const RecurrentBatch& b, int64_t gates, const float* weights, bool origin_mode,
                const LstmCells& cells, Doubles& hidden, Doubles& cells_out) {
  for (int64_t s = 0; s < b.sequences; ++s) {
    Doubles h = InitialState(b.initial_hidden, s, b.size);
    Doubles c = InitialState(cells.initial, s, b.size);
    for (int64_t t = 0; t < b.offsets[s + 1] - b.offsets[s]; ++t) {
      const int64_t row = b.reverse ? b.offsets[s + 1] - 1 - t : b.offsets[s] + t;
      const float* input = b.input + (b.row_index ? b.row_index[row] : row) * b.input_stride;
      Doubles x(input, input + gates * b.size);
      for (size_t i = 0; b.bias != nullptr && i < x.size(); ++i) x[i] += b.bias[i];
      gates == 3 ? PlainGruStep(x, weights, origin_mode, h)
                 : PlainLstmStep(x, weights, cells.peepholes, h, c);
      std::copy(h.begin(), h.end(), hidden.begin() + row * b.hidden_stride);
      if (gates == 3 || cells.out == nullptr) continue;
      std::copy(c.begin(), c.end(), cells_out.begin() + row * cells.out_stride);
    }
  }
}

class SimdRecurrent : public KernelTest {
 protected:
  float* Maybe(const FencedFloats& values) { return Coin() ? values.data() : nullptr; }

  // Checks a layer with random lengths and options. `poison` goes in some of the input.
  void Check(int64_t gates, int64_t d, int64_t sequences, float poison = 0) {
    std::vector<int64_t> offsets = {0};
    for (int64_t s = 0; s < sequences; ++s) offsets.push_back(offsets.back() + Between(0, 7));
    const int64_t rows = offsets.back();
    std::vector<int64_t> row_index(rows);
    for (int64_t& index : row_index) index = Between(0, rows - 1);
    const int64_t gap = Between(0, 1);
    const FencedFloats input = Floats(rows * (gates * d + gap), 2);
    for (int i = 0; poison != 0 && i < 4; ++i) input[Between(0, rows * gates * d - 1)] = poison;
    const FencedFloats weights = Floats(gates * d * d, 1 / std::sqrt(1.0F + d));
    const FencedFloats packed = Floats(gates == 3 ? PackedGruSize(d) : PackedLstmSize(d));
    const FencedFloats bias = Floats(gates * d);
    const FencedFloats peepholes = Floats(3 * d);
    const FencedFloats h0 = Floats(sequences * d);
    const FencedFloats c0 = Floats(sequences * d);
    const FencedFloats hidden = Floats(rows * (d + gap));
    const FencedFloats cells_out = Floats(rows * (d + 2 * gap));
    const RecurrentBatch batch{.size = d,
                               .offsets = offsets.data(),
                               .sequences = sequences,
                               .reverse = Coin(),
                               .input = input.data(),
                               .input_stride = gates * d + gap,
                               .row_index = Coin() ? row_index.data() : nullptr,
                               .packed_weights = packed.data(),
                               .bias = Maybe(bias),
                               .initial_hidden = Maybe(h0),
                               .hidden = hidden.data(),
                               .hidden_stride = d + gap};
    const LstmCells cells{Maybe(peepholes), Maybe(c0), Maybe(cells_out), d + 2 * gap};
    const bool origin_mode = Coin();
    Doubles expected_hidden = hidden.Doubles();
    Doubles expected_cells = cells_out.Doubles();
    PlainLayer(batch, gates, weights.data(), origin_mode, cells, expected_hidden, expected_cells);

    (gates == 3 ? PackGru : PackLstm)(weights.data(), d, packed.data());
    gates == 3 ? Gru(batch, origin_mode, scratch_) : Lstm(batch, cells, scratch_);
    scratch_.Reset();
    SCOPED_TRACE(testing::Message()
                 << gates << " gates of " << d << ", " << sequences << " sequences");
    EXPECT_TRUE(hidden.Matches(expected_hidden, 3e-6));
    EXPECT_TRUE(cells_out.Matches(expected_cells, 3e-6));
  }
};
INSTANTIATE_TEST_SUITE_P(Simd, SimdRecurrent, testing::ValuesIn(Targets()), TargetName);

TEST_P(SimdRecurrent, MatchesPlainLoops) {
  for (const int64_t gates : {3, 4}) {
    for (const int64_t size : {0, 1, 3, 7, 8, 9, 16, 17, 32, 50, 64, 96}) {
      for (const int64_t sequences : {0, 1, 1, 2, 5, 13}) Check(gates, size, sequences);
    }
    Check(gates, 530, 2);
  }
}

TEST_P(SimdRecurrent, ManyGroupsAndThreads) {
  for (const int64_t gates : {3, 4}) {
    for (const int64_t sequences : {63, 64, 65, 200}) {
      Check(gates, 5, sequences);
      Check(gates, 24, sequences);
    }
  }
}

TEST_P(SimdRecurrent, ExtremeInputsStayInTheirSequence) {
  for (const int64_t gates : {3, 4}) {
    for (const float poison : {NAN, INFINITY, -INFINITY, 1e30F, -100.0F}) {
      for (const int64_t size : {3, 16}) Check(gates, size, 9, poison);
    }
  }
}

}  // namespace
}  // namespace lode::simd
