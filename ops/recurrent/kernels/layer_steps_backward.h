// Backpropagation through one direction of one recurrent layer. The steps yield only the gradients
// of the gates; those of the weights are then one product over all the rows.
#pragma once

#include "ops/recurrent/kernels/layer_steps.h"
#include "ops/sequence/kernels/plain_or_tuned.h"

namespace lode::kernels {

// Each d_ field is laid out as the layer's field of that name.
template <class T>
struct RecurrenceGradient {
  // With its trace, and weights that are not packed. The values of its input, its initial states
  // and its outputs are not read.
  Recurrence<T> layer;
  int64_t rows;  // With those of padding.
  const T* d_hidden;
  T* d_input;

  // Any of the rest may be null.
  const T* d_cells = nullptr;
  const T* d_last_hidden = nullptr;
  const T* d_last_cell = nullptr;
  const T* d_gates = nullptr;  // These two on the plain path alone.
  const T* d_reset_states = nullptr;
  T* d_weights = nullptr;
  T* d_bias = nullptr;
  T* d_initial_hidden = nullptr;
  T* d_initial_cell = nullptr;
};

// Runs a layer whose weights are not packed, and gives it a trace in scratch memory.
template <class T>
void RunWithTrace(KernelPath path, int64_t rows, Recurrence<T>& layer, Scratch& scratch);

template <class T>
void BackPropagate(KernelPath path, const RecurrenceGradient<T>& gradient, Scratch& scratch);

}  // namespace lode::kernels
