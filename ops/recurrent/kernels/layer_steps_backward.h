// Backpropagation through one direction of one recurrent layer. The steps yield only the gradients
// of the gates; those of the weights are then one product over all the rows.
#pragma once

#include "absl/functional/function_ref.h"
#include "ops/recurrent/kernels/layer_steps.h"
#include "ops/recurrent/kernels/rnn.h"
#include "ops/sequence/kernels/plain_or_tuned.h"

namespace lode::kernels {

// Each d_ field is laid out as the layer's field of that name.
template <class T>
struct RecurrenceGradient {
  // Index i of the [sequences, D] gradients of the states after the last step, and before the
  // first.
  LODE_HOST_DEVICE void Start(int64_t i, T& d_state, T& d_memory) const {
    d_state = d_last_hidden != nullptr ? d_last_hidden[i] : 0;
    d_memory = d_last_cell != nullptr ? d_last_cell[i] : 0;
  }
  LODE_HOST_DEVICE void Finish(int64_t i, T d_state, T d_memory) const {
    if (d_initial_hidden != nullptr) d_initial_hidden[i] = d_state;
    if (d_initial_cell != nullptr) d_initial_cell[i] = d_memory;
  }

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
  const T* d_gates = nullptr;  // The vector kernels take neither of these two.
  const T* d_reset_states = nullptr;
  T* d_weights = nullptr;
  T* d_bias = nullptr;
  T* d_initial_hidden = nullptr;
  T* d_initial_cell = nullptr;
};

// The derivative of a function where its value is y.
template <class T>
LODE_HOST_DEVICE T DerivativeAt(GateFunction function, T y) {
  if (function == GateFunction::kSigmoid) return y * (1 - y);
  if (function == GateFunction::kTanh) return 1 - y * y;
  return function == GateFunction::kRelu && !(y > 0) ? 0 : 1;
}

// The [D, D] matrix from the state to one gate, within the weights or their gradient.
template <class T>
StridedMatrix<T> MatrixOfGate(const RecurrentCell& cell, int64_t size, int gate, T* weights) {
  if (cell.is_of_rnn()) return {weights + gate * size * size, 1, size};
  if (gate < cell.direct_gates()) return {weights + gate * size, cell.direct_gates() * size};
  return {weights + gate * size * size, size};
}

// Unit j at one row, for the plain and the CUDA kernels.
template <class T>
struct UnitGradient {
  LODE_HOST_DEVICE T Traced(int field) const {
    return layer.trace[row * layer.trace_stride + field * layer.size + j];
  }
  LODE_HOST_DEVICE T Before() const { return Traced(layer.cell.gates() + simd::kTracedState); }
  LODE_HOST_DEVICE T Inner() const { return Traced(layer.cell.gates() + simd::kTracedInner); }
  LODE_HOST_DEVICE int64_t Index(int gate) const {
    return row * layer.columns() + gate * layer.size + j;
  }
  LODE_HOST_DEVICE T Given(const T* gradient) const {
    return gradient ? gradient[row * layer.size + j] : 0;
  }

  // Takes a gate's gradient back through its function, stores it and returns it.
  LODE_HOST_DEVICE T SetGate(int gate, GateFunction function, T d_gate) const {
    if (g.d_gates != nullptr) d_gate += g.d_gates[Index(gate)];
    return g.d_input[Index(gate)] = d_sums[gate * layer.size + j] =
               d_gate * DerivativeAt(function, Traced(gate));
  }

  // These take the gradient of the new state, and return what reaches the old one directly.

  LODE_HOST_DEVICE T Gru(T d_state) const {
    const T update = Traced(0);
    const T change = Traced(2) - Before();
    const T taken = cell.origin_mode ? 1 - update : update;
    SetGate(0, cell.gate, d_state * (cell.origin_mode ? -change : change));
    SetGate(2, cell.candidate, d_state * taken);
    return d_state * (1 - taken);
  }

  // Follows Step, and takes instead what reaches the reset state from the candidate of every unit.
  LODE_HOST_DEVICE T GruReset(T d_reset_state) const {
    d_reset_state += Given(g.d_reset_states);
    SetGate(1, cell.gate, d_reset_state * Before());
    return d_reset_state * Traced(1);
  }

  LODE_HOST_DEVICE T LateResetGru(T d_state) const {
    const T d_candidate = SetGate(2, cell.candidate, d_state * (1 - Traced(1)));
    d_sums[2 * layer.size + j] *= Traced(0);
    SetGate(0, cell.gate, d_candidate * Inner());
    SetGate(1, cell.gate, d_state * (Before() - Traced(2)));
    return d_state * Traced(1);
  }

  LODE_HOST_DEVICE T Lstm(T d_state, T& d_memory) const {
    const auto gate = [&](int index, int peephole, T d_gate) {
      const T d_sum = SetGate(index, cell.gate, d_gate);
      return cell.peepholes ? d_sum * layer.bias[(4 + peephole) * layer.size + j] : 0;
    };
    const int input = cell.input_gate();
    const T activated = Traced(4 + simd::kTracedActivatedCell);
    const T d_cell = d_memory + Given(g.d_cells) + gate(3, 2, d_state * activated) +
                     d_state * Traced(3) * DerivativeAt(cell.cell, activated);
    SetGate(cell.candidate_gate(), cell.candidate, d_cell * Traced(input));
    d_memory = d_cell * Traced(input + 1) + gate(input, 0, d_cell * Traced(cell.candidate_gate())) +
               gate(input + 1, 1, d_cell * Inner());
    return 0;
  }

  LODE_HOST_DEVICE T Step(T d_state, T& d_memory) const {
    d_state += g.d_hidden[row * layer.hidden_stride + j];
    if (cell.is_lstm()) return Lstm(d_state, d_memory);
    if (cell.kind == RecurrentCell::Kind::kGru) return Gru(d_state);
    if (cell.kind == RecurrentCell::Kind::kRnnGru) return LateResetGru(d_state);
    SetGate(0, cell.candidate, d_state);
    return 0;
  }

  // This row's term in the gradient of an LSTM's peephole, once the steps are done.
  LODE_HOST_DEVICE T OfPeephole(int peephole) const {
    const T memory = peephole < 2 ? Inner() : Traced(0) * Traced(1) + Traced(2) * Inner();
    return g.d_input[Index(1 + peephole)] * memory;
  }

  const RecurrenceGradient<T>& g;
  T* d_sums;  // Takes the gradient of this row's projected state.
  int64_t row;
  int64_t j;
  const Recurrence<T>& layer = g.layer;
  const RecurrentCell& cell = g.layer.cell;
};

// The arithmetic that the backward ops are made of, on the CPU or on a GPU.
template <class T>
class LayerKernels {
 public:
  LayerKernels(Side side, Scratch& scratch) : side(side), scratch(scratch) {}
  virtual ~LayerKernels() = default;

  virtual absl::Status CheckLengths(const Sequences& sequences) = 0;
  virtual absl::Status Zero(T* data, int64_t count) = 0;
  // Copies the rows that are not padding.
  virtual absl::Status CopySteps(const Sequences& sequences, int64_t width, const T* from,
                                 T* to) = 0;
  virtual absl::Status Project(const InputProjection<T>& projection) = 0;
  // As MultiplyStrided.
  virtual absl::Status Multiply(const simd::GemmShape& shape, StridedMatrix<const T> a,
                                StridedMatrix<const T> b, StridedMatrix<T> c, bool accumulate) = 0;
  virtual absl::Status SumColumns(const T* matrix, int64_t rows, int64_t columns, T* sums) = 0;
  // Of a layer whose weights are not packed.
  virtual absl::Status Recur(const Recurrence<T>& layer) = 0;
  // Gives the gradients of the input and the initial states, and in `d_sums`, which may be
  // `gradient.d_input`, that of the projected state.
  virtual absl::Status StepBack(const RecurrenceGradient<T>& gradient, T* d_sums) = 0;
  virtual absl::Status SumPeepholes(const RecurrenceGradient<T>& gradient, T* sums) = 0;

  const Side side;
  Scratch& scratch;
};

// Calls `run` with the CPU's kernels.
template <class T>
absl::Status WithHostKernels(KernelPath path, Scratch& scratch,
                             absl::FunctionRef<absl::Status(LayerKernels<T>&)> run);

template <class T>
absl::Status BackPropagate(const RecurrenceGradient<T>& gradient, LayerKernels<T>& kernels);

// The backward ops, for the CUDA plug-in to run on its own kernels.
absl::Status DifferentiateLayers(const GruBackwardArgs& op, LayerKernels<float>& kernels);
absl::Status DifferentiateLayers(const GruUnitBackwardArgs& op, LayerKernels<float>& kernels);
absl::Status DifferentiateLayers(const LstmBackwardArgs& op, LayerKernels<float>& kernels);
absl::Status DifferentiateLayers(const RnnBackwardArgs& op, LayerKernels<float>& kernels);

}  // namespace lode::kernels
