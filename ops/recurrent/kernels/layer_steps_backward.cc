#include "ops/recurrent/kernels/layer_steps_backward.h"

#include "ops/simd/recurrent/recurrent_backward.h"

namespace lode::kernels {
namespace {

using CellKind = RecurrentCell::Kind;

// The derivative of a function where its value is y.
template <class T>
T DerivativeAt(GateFunction function, T y) {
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

// Unit j at one row, for the reference.
template <class T>
struct UnitGradient {
  T Traced(int field) const {
    return layer.trace[row * layer.trace_stride + field * layer.size + j];
  }
  T Before() const { return Traced(layer.cell.gates() + simd::kTracedState); }
  T Inner() const { return Traced(layer.cell.gates() + simd::kTracedInner); }
  int64_t Index(int gate) const { return row * layer.columns() + gate * layer.size + j; }
  T Given(const T* gradient) const { return gradient ? gradient[row * layer.size + j] : 0; }

  // Takes a gate's gradient back through its function, stores it and returns it.
  T SetGate(int gate, GateFunction function, T d_gate) const {
    if (g.d_gates != nullptr) d_gate += g.d_gates[Index(gate)];
    return g.d_input[Index(gate)] = d_sums[Index(gate)] =
               d_gate * DerivativeAt(function, Traced(gate));
  }

  // These take the gradient of the new state, and return what reaches the old one directly.

  T Gru(T d_state) const {
    const T update = Traced(0);
    const T change = Traced(2) - Before();
    const T taken = cell.origin_mode ? 1 - update : update;
    SetGate(0, cell.gate, d_state * (cell.origin_mode ? -change : change));
    SetGate(2, cell.candidate, d_state * taken);
    return d_state * (1 - taken);
  }

  // Needs the candidate's gradient of every unit.
  T GruReset() const {
    T d_reset_state = Given(g.d_reset_states);
    for (int64_t c = layer.direct_columns(); c < layer.columns(); ++c) {
      d_reset_state += d_sums[row * layer.columns() + c] * layer.Weight(j, c);
    }
    SetGate(1, cell.gate, d_reset_state * Before());
    return d_reset_state * Traced(1);
  }

  T LateResetGru(T d_state) const {
    const T d_candidate = SetGate(2, cell.candidate, d_state * (1 - Traced(1)));
    d_sums[Index(2)] *= Traced(0);
    SetGate(0, cell.gate, d_candidate * Inner());
    SetGate(1, cell.gate, d_state * (Before() - Traced(2)));
    return d_state * Traced(1);
  }

  T Lstm(T d_state, T& d_memory) const {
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

  T Step(T d_state, T& d_memory) const {
    d_state += g.d_hidden[row * layer.hidden_stride + j];
    if (cell.is_lstm()) return Lstm(d_state, d_memory);
    if (cell.kind == CellKind::kGru) return Gru(d_state);
    if (cell.kind == CellKind::kRnnGru) return LateResetGru(d_state);
    SetGate(0, cell.candidate, d_state);
    return 0;
  }

  const RecurrenceGradient<T>& g;
  T* d_sums;
  int64_t row;
  int64_t j;
  const Recurrence<T>& layer = g.layer;
  const RecurrentCell& cell = g.layer.cell;
};

// `d_sums` takes the gradient of the projected state.
template <class T>
void StepBackPlainly(const RecurrenceGradient<T>& g, T* d_sums, Scratch& scratch) {
  const Recurrence<T>& layer = g.layer;
  const int64_t size = layer.size;
  T* d_state = scratch.Take<T>(size);
  T* d_memory = scratch.Take<T>(size);
  for (int64_t s = 0; s < layer.sequences.count; ++s) {
    for (int64_t j = 0; j < size; ++j) {
      d_state[j] = g.d_last_hidden != nullptr ? g.d_last_hidden[s * size + j] : 0;
      d_memory[j] = g.d_last_cell != nullptr ? g.d_last_cell[s * size + j] : 0;
    }
    for (int64_t step = layer.sequences.Length(s) - 1; step >= 0; --step) {
      const int64_t row = layer.RowAt(s, step);
      const auto unit = [&](int64_t j) { return UnitGradient<T>{g, d_sums, row, j}; };
      for (int64_t j = 0; j < size; ++j) d_state[j] = unit(j).Step(d_state[j], d_memory[j]);
      if (layer.cell.kind == CellKind::kGru) {
        for (int64_t j = 0; j < size; ++j) d_state[j] += unit(j).GruReset();
      }
      for (int64_t j = 0; j < size; ++j) {
        for (int64_t c = 0; c < layer.direct_columns(); ++c) {
          d_state[j] += d_sums[row * layer.columns() + c] * layer.Weight(j, c);
        }
      }
    }
    if (g.d_initial_hidden != nullptr) std::copy_n(d_state, size, g.d_initial_hidden + s * size);
    if (g.d_initial_cell != nullptr) std::copy_n(d_memory, size, g.d_initial_cell + s * size);
  }
}

void StepBackWithVectors(const RecurrenceGradient<float>& g, float* d_sums, Scratch& scratch) {
  const Recurrence<float>& layer = g.layer;
  const RecurrentCell& cell = layer.cell;
  const int64_t gate_size = simd::PackedMatrixSize(layer.size, layer.size);
  auto* transposed = scratch.Take<float>(cell.gates() * gate_size);
  for (int gate = 0; gate < cell.gates(); ++gate) {
    const auto matrix = MatrixOfGate(cell, layer.size, gate, layer.weights);
    simd::PackMatrix({matrix.data, matrix.column_stride, matrix.row_stride}, layer.size, layer.size,
                     transposed + gate * gate_size);
  }
  const simd::RecurrentBatch batch = TunedBatch(layer, scratch);
  const simd::RecurrentGradients gradients = {.transposed_weights = transposed,
                                              .d_hidden = g.d_hidden,
                                              .d_last_hidden = g.d_last_hidden,
                                              .d_input = g.d_input,
                                              .d_initial_hidden = g.d_initial_hidden};
  if (cell.kind == CellKind::kGru) {
    simd::GruBackward(batch, cell.origin_mode, gradients, scratch);
  } else if (cell.kind == CellKind::kRnnGru) {
    simd::LateResetGruBackward(batch, gradients, d_sums, scratch);
  } else if (cell.kind == CellKind::kRnnSimple) {
    simd::SimpleRecurrenceBackward(batch, gradients, scratch);
  } else {
    simd::LstmBackward(batch, TunedCells(layer), gradients,
                       {g.d_cells, g.d_last_cell, g.d_initial_cell}, scratch);
  }
}

template <class T>
void SumPeepholeGradients(const RecurrenceGradient<T>& g) {
  const Recurrence<T>& layer = g.layer;
  const int64_t size = layer.size;
  T* sums = g.d_bias + layer.columns();
  std::fill_n(sums, 3 * size, 0);
  for (int64_t row = 0; row < g.rows; ++row) {
    const T* gates = layer.trace + row * layer.trace_stride;  // c, i, f, o.
    const T* before = gates + (4 + simd::kTracedInner) * size;
    const T* d_gates = g.d_input + row * layer.columns();
    for (int64_t j = 0; j < size; ++j) sums[j] += d_gates[size + j] * before[j];
    for (int64_t j = 0; j < size; ++j) sums[size + j] += d_gates[2 * size + j] * before[j];
    for (int64_t j = 0; j < size; ++j) {
      const T after = gates[j] * gates[size + j] + gates[2 * size + j] * before[j];
      sums[2 * size + j] += d_gates[3 * size + j] * after;
    }
  }
}

}  // namespace

template <class T>
void RunWithTrace(KernelPath path, int64_t rows, Recurrence<T>& layer, Scratch& scratch) {
  layer.trace_stride = simd::TraceStride(layer.cell.gates(), layer.size);
  const int64_t count = MultiplySizes(rows, layer.trace_stride);
  const bool padded = layer.sequences.lengths != nullptr;
  layer.trace = padded ? TakeZeros<T>(count, scratch) : scratch.Take<T>(count);
  if constexpr (std::is_same_v<T, float>) {
    if (path == KernelPath::kTuned) {
      auto* weights =
          scratch.Take<float>(layer.cell.gates() * simd::PackedMatrixSize(layer.size, layer.size));
      PackStateWeights(layer.cell, layer.weights, layer.size, weights);
      Recurrence<float> packed = layer;
      packed.weights = weights;
      return RecurWithVectors(packed, scratch);
    }
  }
  RecurPlainly(layer, scratch);
}

template <class T>
void BackPropagate(KernelPath path, const RecurrenceGradient<T>& gradient, Scratch& scratch) {
  const Recurrence<T>& layer = gradient.layer;
  const RecurrentCell& cell = layer.cell;
  const int64_t size = layer.size;
  const int64_t count = gradient.rows * layer.columns();
  if (layer.sequences.lengths != nullptr) std::fill_n(gradient.d_input, count, 0);
  // In other cells the projected state is only added to the input, so they share a gradient.
  T* d_sums = cell.kind == CellKind::kRnnGru ? TakeZeros<T>(count, scratch) : gradient.d_input;
  if (path == KernelPath::kPlain) {
    StepBackPlainly(gradient, d_sums, scratch);
  } else if constexpr (std::is_same_v<T, float>) {
    StepBackWithVectors(gradient, d_sums, scratch);
  }

  for (int gate = 0; gradient.d_weights != nullptr && gate < cell.gates(); ++gate) {
    const int field = gate < cell.direct_gates() ? simd::kTracedState : simd::kTracedInner;
    MultiplyStrided<T>(path, {size, gradient.rows, size},
                       {layer.trace + (cell.gates() + field) * size, 1, layer.trace_stride},
                       {d_sums + gate * size, layer.columns()},
                       MatrixOfGate(cell, size, gate, gradient.d_weights));
  }
  if (gradient.d_bias == nullptr) return;
  SumOverRows(path, d_sums, gradient.rows, layer.columns(), gradient.d_bias);
  if (cell.peepholes) SumPeepholeGradients(gradient);
}

template void RunWithTrace(KernelPath, int64_t, Recurrence<float>&, Scratch&);
template void RunWithTrace(KernelPath, int64_t, Recurrence<double>&, Scratch&);
template void BackPropagate(KernelPath, const RecurrenceGradient<float>&, Scratch&);
template void BackPropagate(KernelPath, const RecurrenceGradient<double>&, Scratch&);

}  // namespace lode::kernels
