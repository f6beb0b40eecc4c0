// GRU and LSTM layers over a whole ragged batch, with sigmoid gates and tanh elsewhere.
#pragma once

#include <cstdint>

#include "framework/base/scratch.h"

namespace lode::simd {

// What both layers take. D is `size`, and G is 3 for a GRU and 4 for an LSTM.
struct RecurrentBatch {
  int64_t size = 0;
  // Sequence s is rows [offsets[s], offsets[s + 1]), and may be empty.
  const int64_t* offsets = nullptr;
  int64_t sequences = 0;
  // Runs each sequence from its last row to its first. Outputs stay in the rows of their inputs.
  bool reverse = false;

  // The projected input of row r is G * D floats at input[r * input_stride] or, given a row index,
  // at input[row_index[r] * input_stride]. The caller checks the indices.
  const float* input = nullptr;
  int64_t input_stride = 0;
  const int64_t* row_index = nullptr;

  const float* packed_weights = nullptr;
  const float* bias = nullptr;            // G * D floats added to every input row, or null.
  const float* initial_hidden = nullptr;  // [sequences, D], or null for zeros.

  // Row r's D floats go to hidden[r * hidden_stride]. No output may overlap an input.
  float* hidden = nullptr;
  int64_t hidden_stride = 0;
};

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
};

// An input row is x_c, x_i, x_f, x_o.
//   i = sigmoid(x_i + h W_i + w_ic * c)   f = sigmoid(x_f + h W_f + w_fc * c)
//   c = f * c + i * tanh(x_c + h W_c)     h = sigmoid(x_o + h W_o + w_oc * c) * tanh(c)
void Lstm(const RecurrentBatch& batch, const LstmCells& cells, Scratch& scratch);

}  // namespace lode::simd
