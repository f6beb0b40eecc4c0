// Recurrent layers over a whole batch of sequences.
#pragma once

#include <cstdint>

#include "framework/base/scratch.h"
#include "ops/simd/matmul/gemm.h"

namespace lode::simd {

// The cells below are written with sigmoid and tanh, which these replace.
enum class CellActivation : uint8_t { kIdentity, kSigmoid, kTanh, kRelu };

// A trace keeps, for each row, what the backward pass needs, in fields of D floats. First come the
// G gates after their functions, in the order of the input, and then these.
enum TraceField {
  kTracedState,  // The hidden state before the step.
  // A GRU's r * h, a late-reset GRU's h W_c + bias_c, or an LSTM's cell before the step.
  kTracedInner,
  kTracedActivatedCell,  // An LSTM's tanh(c).
};

// How far apart the rows of a trace are best kept.
int64_t TraceStride(int gates, int64_t size);

// What all layers take. D is `size`, and G is 3 for a GRU, 4 for an LSTM and 1 for a simple layer.
struct RecurrentBatch {
  int64_t size = 0;
  // Sequence s is rows [offsets[s], offsets[s + 1]), and may be empty.
  const int64_t* offsets = nullptr;
  int64_t sequences = 0;
  // If set, the offsets give only lengths, and step t of sequence s is row t * sequences + s.
  bool time_major = false;
  // Runs each sequence from its last row to its first. Outputs stay in the rows of their inputs.
  bool reverse = false;

  // The projected input of row r is G * D floats at input[r * input_stride] or, given a row index,
  // at input[row_index[r] * input_stride]. The caller checks the indices.
  const float* input = nullptr;
  int64_t input_stride = 0;
  const int64_t* row_index = nullptr;

  const float* packed_weights = nullptr;
  const float* bias = nullptr;            // G * D floats added to the state's product, or null.
  const float* initial_hidden = nullptr;  // [sequences, D], or null for zeros.
  CellActivation gate = CellActivation::kSigmoid;
  CellActivation candidate = CellActivation::kTanh;

  // Row r's D floats go to hidden[r * hidden_stride]. No output may overlap an input.
  float* hidden = nullptr;
  int64_t hidden_stride = 0;
  float* last_hidden = nullptr;  // If not null, [sequences, D] for each sequence's final state.
  float* trace = nullptr;        // If not null, row r's goes to trace[r * trace_stride].
  int64_t trace_stride = 0;
};

// Packs the G gates of a [D, G * D] matrix, each into PackedMatrixSize(D, D) floats.
void PackGates(const MatrixView& weights, int64_t size, int64_t gates, float* packed);

// h = tanh(x + h W)
void SimpleRecurrence(const RecurrentBatch& batch, Scratch& scratch);

// The GRU of cuDNN, with one product a step and fixed functions. An input row is x_r, x_u, x_c.
//   r = sigmoid(x_r + h W_r)   u = sigmoid(x_u + h W_u)   c = tanh(x_c + r * (h W_c + bias_c))
//   h = u * h + (1 - u) * c
void LateResetGru(const RecurrentBatch& batch, Scratch& scratch);

// `weights` is a [D, 2D] matrix (W_u beside W_r) followed by a [D, D] one (W_c).
int64_t PackedGruSize(int64_t size);
void PackGru(const float* weights, int64_t size, float* packed);

// An input row is x_u, x_r, x_c.
//   u = sigmoid(x_u + h W_u)   r = sigmoid(x_r + h W_r)   c = tanh(x_c + (r * h) W_c)
//   h = (1 - u) * h + u * c, or in origin mode u * h + (1 - u) * c
void Gru(const RecurrentBatch& batch, bool origin_mode, Scratch& scratch);

// `weights` is a [D, 4D] matrix: W_c, W_i, W_f and W_o side by side.
int64_t PackedLstmSize(int64_t size);
void PackLstm(const float* weights, int64_t size, float* packed);

struct LstmCells {
  const float* peepholes = nullptr;  // w_ic, w_fc and w_oc, D floats each, or null.
  const float* initial = nullptr;    // [sequences, D], or null for zeros.
  float* out = nullptr;              // If not null, row r's cell goes to out[r * out_stride].
  int64_t out_stride = 0;
  float* last = nullptr;  // If not null, [sequences, D] for each sequence's final cell.
  CellActivation activation = CellActivation::kTanh;
  // If not set, the gates of inputs, weights and bias come in cuDNN's order: i, f, c, o.
  bool candidate_first = true;
};

// An input row is x_c, x_i, x_f, x_o.
//   i = sigmoid(x_i + h W_i + w_ic * c)   f = sigmoid(x_f + h W_f + w_fc * c)
//   c = f * c + i * tanh(x_c + h W_c)     h = sigmoid(x_o + h W_o + w_oc * c) * tanh(c)
void Lstm(const RecurrentBatch& batch, const LstmCells& cells, Scratch& scratch);

}  // namespace lode::simd
