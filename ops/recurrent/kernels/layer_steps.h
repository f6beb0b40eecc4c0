// One direction of one recurrent layer, which is what every recurrent op comes down to. The
// arithmetic here serves the plain and the CUDA kernels.
#pragma once

#include <cmath>

#include "ops/recurrent/args.h"
#include "ops/sequence/kernels/sequences.h"
#include "ops/simd/recurrent/recurrent.h"

namespace lode::kernels {

template <class T>
LODE_HOST_DEVICE T Activated(GateFunction function, T x) {
  if (function == GateFunction::kSigmoid) return 1 / (1 + std::exp(-x));
  if (function == GateFunction::kTanh) return std::tanh(x);
  return function == GateFunction::kRelu && x < 0 ? 0 : x;
}

// D is `size`, and a row of gates has cell.gates() * D columns.
template <class T>
struct Recurrence {
  using Kind = RecurrentCell::Kind;

  // Unit j of a sequence, at one row.
  struct Unit {
    int64_t row;
    int64_t j;
    const T* x;     // The gates' projected input,
    const T* sums;  // and their projected state, which lacks `bias` if that is not null.
    const T* bias;
  };

  LODE_HOST_DEVICE int64_t columns() const { return cell.gates() * size; }
  LODE_HOST_DEVICE int64_t direct_columns() const { return cell.direct_gates() * size; }

  LODE_HOST_DEVICE int64_t RowAt(int64_t s, int64_t step) const {
    return sequences.Row(s, cell.reverse ? sequences.Length(s) - 1 - step : step);
  }

  // What state k adds to a column of the gates. Not for packed weights.
  LODE_HOST_DEVICE T Weight(int64_t k, int64_t column) const {
    if (cell.is_of_rnn()) return weights[column * size + k];
    const int64_t direct = direct_columns();
    return column < direct ? weights[k * direct + column]
                           : weights[direct * size + k * size + column - direct];
  }

  // For a kGru: the state that feeds its last gate.
  LODE_HOST_DEVICE T ResetState(const Unit& unit, T state) const {
    const T reset = Traced(unit, 1, Activated(cell.gate, Sum(unit, 1)));
    if (gates != nullptr) gates[unit.row * columns() + size + unit.j] = reset;
    if (reset_states != nullptr) reset_states[unit.row * size + unit.j] = reset * state;
    return Traced(unit, 3 + simd::kTracedInner, reset * state);
  }

  // Takes one step, and writes its outputs. Only an LSTM has `memory`.
  LODE_HOST_DEVICE void Update(const Unit& unit, T& state, T& memory) const {
    Traced(unit, cell.gates() + simd::kTracedState, state);
    if (cell.is_lstm()) {
      state = StepLstm(unit, memory);
    } else if (cell.kind == Kind::kGru) {
      state = StepGru(unit, state);
    } else if (cell.kind == Kind::kRnnGru) {
      const T reset = Traced(unit, 0, Activated(cell.gate, Sum(unit, 0)));
      const T kept = Traced(unit, 1, Activated(cell.gate, Sum(unit, 1)));
      const T projected = Traced(unit, 3 + simd::kTracedInner, Projected(unit, 2));
      const T x = unit.x[2 * size + unit.j] + reset * projected;
      state = kept * state + (1 - kept) * Traced(unit, 2, Activated(cell.candidate, x));
    } else {
      state = Traced(unit, 0, Activated(cell.candidate, Sum(unit, 0)));
    }
    hidden[unit.row * hidden_stride + unit.j] = state;
  }

  // Index i of the [sequences, D] states before the first step, and after the last.
  LODE_HOST_DEVICE void Start(int64_t i, T& state, T& memory) const {
    state = initial_hidden != nullptr ? initial_hidden[i] : 0;
    memory = initial_cell != nullptr ? initial_cell[i] : 0;
  }
  LODE_HOST_DEVICE void Finish(int64_t i, T state, T memory) const {
    if (last_hidden != nullptr) last_hidden[i] = state;
    if (last_cell != nullptr) last_cell[i] = memory;
  }

  RecurrentCell cell;
  int64_t size;
  Sequences sequences;
  int64_t longest;  // No sequence has more steps.

  const T* input;  // [rows, columns].
  const T* weights;
  T* hidden;
  int64_t hidden_stride;

  // Any of the rest may be null.
  const T* bias = nullptr;  // Added to the projected state. An LSTM's peepholes follow it.
  const T* initial_hidden = nullptr;
  const T* initial_cell = nullptr;
  T* last_hidden = nullptr;
  T* last_cell = nullptr;
  T* cells = nullptr;         // [rows, D].
  T* reset_states = nullptr;  // [rows, D], for gru_unit.
  T* gates = nullptr;         // [rows, columns], for gru_unit.
  // For RecurWithVectors alone: the row of `input` that serves each row of the sequences.
  const int64_t* input_rows = nullptr;
  T* trace = nullptr;  // For the backward pass; see simd::TraceField.
  int64_t trace_stride = 0;

 private:
  LODE_HOST_DEVICE T Traced(const Unit& unit, int field, T value) const {
    if (trace != nullptr) trace[unit.row * trace_stride + field * size + unit.j] = value;
    return value;
  }

  LODE_HOST_DEVICE T Projected(const Unit& unit, int gate) const {
    const int64_t column = gate * size + unit.j;
    return unit.sums[column] + (unit.bias != nullptr ? unit.bias[column] : 0);
  }
  LODE_HOST_DEVICE T Sum(const Unit& unit, int gate) const {
    return unit.x[gate * size + unit.j] + Projected(unit, gate);
  }

  LODE_HOST_DEVICE T StepGru(const Unit& unit, T state) const {
    const T update = Traced(unit, 0, Activated(cell.gate, Sum(unit, 0)));
    const T proposal = Traced(unit, 2, Activated(cell.candidate, Sum(unit, 2)));
    if (gates != nullptr) {
      gates[unit.row * columns() + unit.j] = update;
      gates[unit.row * columns() + 2 * size + unit.j] = proposal;
    }
    return cell.origin_mode ? update * state + (1 - update) * proposal
                            : (1 - update) * state + update * proposal;
  }

  LODE_HOST_DEVICE T LstmGate(const Unit& unit, int gate, int peephole, T memory) const {
    const T peeped = cell.peepholes ? bias[(4 + peephole) * size + unit.j] * memory : 0;
    return Traced(unit, gate, Activated(cell.gate, Sum(unit, gate) + peeped));
  }

  LODE_HOST_DEVICE T StepLstm(const Unit& unit, T& memory) const {
    const int input_gate = cell.input_gate();
    const T candidate = Activated(cell.candidate, Sum(unit, cell.candidate_gate()));
    Traced(unit, cell.candidate_gate(), candidate);
    Traced(unit, 4 + simd::kTracedInner, memory);
    memory = LstmGate(unit, input_gate, 0, memory) * candidate +
             LstmGate(unit, input_gate + 1, 1, memory) * memory;
    if (cells != nullptr) cells[unit.row * size + unit.j] = memory;
    return LstmGate(unit, 3, 2, memory) *
           Traced(unit, 4 + simd::kTracedActivatedCell, Activated(cell.cell, memory));
  }
};

// The reference: one sequence at a time. For float and double.
template <class T>
void RecurPlainly(const Recurrence<T>& layer, Scratch& scratch);

// Batched by time step, over the result of pack_state_weights.
void RecurWithVectors(const Recurrence<float>& layer, Scratch& scratch);

// The layer as the vector kernels take it.
simd::RecurrentBatch TunedBatch(const Recurrence<float>& layer, Scratch& scratch);
simd::LstmCells TunedCells(const Recurrence<float>& layer);

// The kernel of pack_state_weights.
void PackStateWeights(const RecurrentCell& cell, const float* weights, int64_t size, float* packed);

}  // namespace lode::kernels
