// Backpropagation through the steps of the layers in recurrent.h. Each function takes the batch as
// it ran, with its trace, and reads none of its other values.
#pragma once

#include "ops/simd/recurrent/recurrent.h"

namespace lode::simd {

// Each d_ field is laid out as the batch's field of that name, with no row index.
struct RecurrentGradients {
  // For each gate in turn, the packed transpose of its [D, D] weights.
  const float* transposed_weights = nullptr;
  const float* d_hidden = nullptr;
  const float* d_last_hidden = nullptr;  // Or null for zeros.
  float* d_input = nullptr;
  float* d_initial_hidden = nullptr;  // Or null.
};

// Any may be null.
struct LstmCellGradients {
  const float* d_out = nullptr;
  const float* d_last = nullptr;
  float* d_initial = nullptr;
};

void SimpleRecurrenceBackward(const RecurrentBatch& batch, const RecurrentGradients& gradients,
                              Scratch& scratch);

// `d_sums`, laid out as the input, takes the gradient of h W + bias.
void LateResetGruBackward(const RecurrentBatch& batch, const RecurrentGradients& gradients,
                          float* d_sums, Scratch& scratch);

void GruBackward(const RecurrentBatch& batch, bool origin_mode, const RecurrentGradients& gradients,
                 Scratch& scratch);

void LstmBackward(const RecurrentBatch& batch, const LstmCells& cells,
                  const RecurrentGradients& gradients, const LstmCellGradients& cell_gradients,
                  Scratch& scratch);

}  // namespace lode::simd
