// The LSTM with a projection. It has plain kernels only.
#include <algorithm>
#include <cmath>

#include "ops/elementwise/kernels/optional.h"
#include "ops/linalg/kernels/plain_products.h"
#include "ops/recurrent/kernels/layer_steps_backward.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {
namespace {

// Runs the layer, and keeps what each row computes.
template <class T>
struct ProjectedLstm {
  // The order of the gates in a row. Those after the first have peepholes, in the same order.
  enum Gate { kCandidate, kInput, kForget, kOutput, kGates };

  struct State {
    const T* projection;
    const T* cell;
  };

  template <class Args>
  ProjectedLstm(const Args& op, Operand* projections_out, Operand* cells_out)
      : attrs(op.attrs),
        batch(Sequences::Ragged(op.input)),
        size(op.proj_weight.shape[0]),
        width(op.proj_weight.shape[1]),
        recurrence{op.weight.template as<T>(), width, kGates * size},
        projection{op.proj_weight.template as<T>(), size, width},
        bias(op.bias.template as<T>()),
        first{ZerosOr(op.h0, batch.count, width, op.scratch),
              ZerosOr(op.c0, batch.count, size, op.scratch)},
        gates(ZerosFor<T>(nullptr, op.input, op.scratch)),
        cells(Rows(cells_out, op.input.rows(), size, op.scratch)),
        hidden(Rows(nullptr, op.input.rows(), size, op.scratch)),
        projections(Rows(projections_out, op.input.rows(), width, op.scratch)) {
    std::copy_n(op.input.template as<T>(), op.input.numel(), gates);
    for (int64_t s = 0; s < batch.count; ++s) {
      for (int64_t step = 0; step < batch.Length(s); ++step) Step(RowOf(s, step), Before(s, step));
    }
  }

  static T* Rows(Operand* output, int64_t rows, int64_t columns, Scratch& scratch) {
    return ZerosFor<T>(output, {.shape = {MultiplySizes(rows, columns)}}, scratch);
  }
  static const T* ZerosOr(const Operand* given, int64_t rows, int64_t columns, Scratch& scratch) {
    return given != nullptr ? given->as<T>() : Rows(nullptr, rows, columns, scratch);
  }
  static T Clipped(T x, float limit) { return limit > 0 ? std::clamp<T>(x, -limit, limit) : x; }
  static bool WasClipped(T x, float limit) { return limit > 0 && std::abs(x) >= limit; }

  int64_t RowOf(int64_t s, int64_t step) const {
    return batch.Row(s, attrs.is_reverse ? batch.Length(s) - 1 - step : step);
  }
  State Before(int64_t s, int64_t step) const {
    if (step == 0) return {first.projection + s * width, first.cell + s * size};
    return {projections + RowOf(s, step - 1) * width, cells + RowOf(s, step - 1) * size};
  }
  int64_t PeepholeAt(Gate gate, int64_t j) const { return (kGates + gate - kInput) * size + j; }
  T Peephole(Gate gate, int64_t j) const {
    return attrs.use_peepholes ? bias[PeepholeAt(gate, j)] : 0;
  }

  void Step(int64_t row, const State& before) {
    T* g = gates + row * kGates * size;
    AddMultiple<T>(1, bias, kGates * size, g);
    recurrence.AddProduct(before.projection, g);
    for (int64_t j = 0; j < size; ++j) {
      const auto open = [&](Gate gate, T cell) {
        T& value = g[gate * size + j];
        return value = Activated(attrs.gate_activation, value + Peephole(gate, j) * cell);
      };
      const T old = before.cell[j];
      g[j] = Activated(attrs.candidate_activation, g[j]);
      const T cell = Clipped(open(kForget, old) * old + open(kInput, old) * g[j], attrs.cell_clip);
      cells[row * size + j] = cell;
      hidden[row * size + j] = open(kOutput, cell) * Activated(attrs.cell_activation, cell);
    }
    T* out = projections + row * width;
    projection.AddProduct(hidden + row * size, out);
    for (int64_t j = 0; j < width; ++j)
      out[j] = Clipped(Activated(attrs.proj_activation, out[j]), attrs.proj_clip);
  }

  // Takes the gradient of a row's hidden state to its gates, and `d_cell` back to the cell before.
  void StepBack(int64_t row, const T* old_cell, const T* d_hidden, T* d_cell, T* d_gates,
                T* d_bias) const {
    const T* g = gates + row * kGates * size;
    for (int64_t j = 0; j < size; ++j) {
      // Returns what reaches the cell that the gate peeped at.
      const auto close = [&](Gate gate, T d_gate, T cell) {
        const T d_sum = d_gates[gate * size + j] =
            d_gate * DerivativeAt(attrs.gate_activation, g[gate * size + j]);
        if (attrs.use_peepholes) d_bias[PeepholeAt(gate, j)] += d_sum * cell;
        return d_sum * Peephole(gate, j);
      };
      const T cell = cells[row * size + j];
      const T squashed = Activated(attrs.cell_activation, cell);
      T d = d_cell[j] + close(kOutput, d_hidden[j] * squashed, cell) +
            d_hidden[j] * g[kOutput * size + j] * DerivativeAt(attrs.cell_activation, squashed);
      if (WasClipped(cell, attrs.cell_clip)) d = 0;
      d_gates[j] = d * g[kInput * size + j] * DerivativeAt(attrs.candidate_activation, g[j]);
      d_cell[j] = d * g[kForget * size + j] + close(kInput, d * g[j], old_cell[j]) +
                  close(kForget, d * old_cell[j], old_cell[j]);
    }
    AddMultiple<T>(1, d_gates, kGates * size, d_bias);
  }

  const LstmpAttrs& attrs;
  Sequences batch;
  int64_t size;   // Of the cell.
  int64_t width;  // Of the projection.
  PlainMatrix<T> recurrence;
  PlainMatrix<T> projection;
  const T* bias;
  State first;  // For all the sequences.
  T* gates;
  T* cells;
  T* hidden;
  T* projections;
};

template <class T>
void DifferentiateProjectedLstm(const LstmpBackwardArgs& op) {
  using Layer = ProjectedLstm<T>;
  const Layer layer(op, nullptr, nullptr);
  const int64_t size = layer.size;
  const int64_t width = layer.width;
  T* d_input = ZerosFor<T>(op.d_input, op.input, op.scratch);
  T* d_weight = ZerosFor<T>(op.d_weight, op.weight, op.scratch);
  T* d_proj_weight = ZerosFor<T>(op.d_proj_weight, op.proj_weight, op.scratch);
  T* d_bias = ZerosFor<T>(op.d_bias, op.bias, op.scratch);
  // Each sequence carries the gradient of its state in these, until it is that of the first state.
  T* d_h0 = Layer::Rows(op.d_h0, layer.batch.count, width, op.scratch);
  T* d_c0 = Layer::Rows(op.d_c0, layer.batch.count, size, op.scratch);
  T* d_hidden = op.scratch.Take<T>(size);
  for (int64_t s = 0; s < layer.batch.count; ++s) {
    T* d_state = d_h0 + s * width;
    T* d_cell = d_c0 + s * size;
    for (int64_t step = layer.batch.Length(s) - 1; step >= 0; --step) {
      const int64_t row = layer.RowOf(s, step);
      const typename Layer::State before = layer.Before(s, step);
      AddMultiple<T>(1, op.d_projection.as<T>() + row * width, width, d_state);
      if (op.d_cell != nullptr) AddMultiple<T>(1, op.d_cell->as<T>() + row * size, size, d_cell);
      for (int64_t j = 0; j < width; ++j) {
        const T out = layer.projections[row * width + j];
        d_state[j] *= Layer::WasClipped(out, op.attrs.proj_clip)
                          ? 0
                          : DerivativeAt(op.attrs.proj_activation, out);
      }
      std::fill_n(d_hidden, size, 0);
      layer.projection.AddGradients(layer.hidden + row * size, d_state, d_hidden, d_proj_weight);
      T* d_gates = d_input + row * Layer::kGates * size;
      layer.StepBack(row, before.cell, d_hidden, d_cell, d_gates, d_bias);
      std::fill_n(d_state, width, 0);
      layer.recurrence.AddGradients(before.projection, d_gates, d_state, d_weight);
    }
  }
}

}  // namespace

absl::Status Infer(const LstmpArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("ProjWeight", op.proj_weight, 2));
  const int64_t size = op.proj_weight.shape[0];
  const int64_t width = op.proj_weight.shape[1];
  LODE_RETURN_IF_ERROR(CheckShape("Input", op.input, {kUnknown, MultiplySizes(4, size)}));
  LODE_RETURN_IF_ERROR(CheckShape("Weight", op.weight, {width, MultiplySizes(4, size)}));
  LODE_RETURN_IF_ERROR(
      CheckShape("Bias", op.bias, {1, MultiplySizes(op.attrs.use_peepholes ? 7 : 4, size)}));
  const int64_t count = op.input.lod.sequences();
  if (op.h0 != nullptr) LODE_RETURN_IF_ERROR(CheckShape("H0", *op.h0, {count, width}));
  if (op.c0 != nullptr) LODE_RETURN_IF_ERROR(CheckShape("C0", *op.c0, {count, size}));
  op.projection.ShapeLike(op.input);
  op.projection.shape[1] = width;
  if (op.cell != nullptr) {
    op.cell->ShapeLike(op.input);
    op.cell->shape[1] = size;
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const LstmpArgs& op) {
  VisitFloat(op.input.dtype,
             [&]<class T>(T) { const ProjectedLstm<T> layer(op, &op.projection, op.cell); });
  return absl::OkStatus();
}

absl::Status RunCpu(const LstmpBackwardArgs& op) {
  VisitFloat(op.input.dtype, [&]<class T>(T) { DifferentiateProjectedLstm<T>(op); });
  return absl::OkStatus();
}

}  // namespace lode::kernels
