#include "ops/recurrent/kernels/layer_steps.h"

#include <algorithm>

namespace lode::kernels {
namespace {

simd::CellActivation TunedActivation(GateFunction function) {
  using enum simd::CellActivation;
  constexpr simd::CellActivation kInSchemaOrder[] = {kIdentity, kSigmoid, kTanh, kRelu};
  return kInSchemaOrder[static_cast<int>(function)];
}

const int64_t* OffsetsOfLengths(const Sequences& sequences, Scratch& scratch) {
  if (sequences.offsets != nullptr) return sequences.offsets;
  auto* offsets = scratch.Take<int64_t>(sequences.count + 1);
  offsets[0] = 0;
  for (int64_t s = 0; s < sequences.count; ++s) offsets[s + 1] = offsets[s] + sequences.Length(s);
  return offsets;
}

}  // namespace

template <class T>
void RecurPlainly(const Recurrence<T>& layer, Scratch& scratch) {
  const int64_t size = layer.size;
  if (size == 0) return;
  T* state = scratch.Take<T>(size);
  T* memory = scratch.Take<T>(size);
  T* reset = scratch.Take<T>(size);
  T* sums = scratch.Take<T>(layer.columns());
  const auto project = [&](const T* from, int64_t begin, int64_t end) {
    std::fill(sums + begin, sums + end, 0);
    for (int64_t k = 0; k < size; ++k) {
      for (int64_t c = begin; c < end; ++c) sums[c] += from[k] * layer.Weight(k, c);
    }
  };
  for (int64_t s = 0; s < layer.sequences.count; ++s) {
    for (int64_t j = 0; j < size; ++j) layer.Start(s * size + j, state[j], memory[j]);
    for (int64_t step = 0; step < layer.sequences.Length(s); ++step) {
      const int64_t row = layer.RowAt(s, step);
      const auto unit = [&](int64_t j) -> typename Recurrence<T>::Unit {
        return {row, j, layer.input + row * layer.columns(), sums, layer.bias};
      };
      project(state, 0, layer.direct_columns());
      if (layer.cell.kind == RecurrentCell::Kind::kGru) {
        for (int64_t j = 0; j < size; ++j) reset[j] = layer.ResetState(unit(j), state[j]);
        project(reset, layer.direct_columns(), layer.columns());
      }
      for (int64_t j = 0; j < size; ++j) layer.Update(unit(j), state[j], memory[j]);
    }
    for (int64_t j = 0; j < size; ++j) layer.Finish(s * size + j, state[j], memory[j]);
  }
}

template void RecurPlainly(const Recurrence<float>&, Scratch&);
template void RecurPlainly(const Recurrence<double>&, Scratch&);

simd::RecurrentBatch TunedBatch(const Recurrence<float>& layer, Scratch& scratch) {
  return {.size = layer.size,
          .offsets = OffsetsOfLengths(layer.sequences, scratch),
          .sequences = layer.sequences.count,
          .time_major = layer.sequences.time_major,
          .reverse = layer.cell.reverse,
          .input = layer.input,
          .input_stride = layer.columns(),
          .row_index = layer.input_rows,
          .packed_weights = layer.weights,
          .bias = layer.bias,
          .initial_hidden = layer.initial_hidden,
          .gate = TunedActivation(layer.cell.gate),
          .candidate = TunedActivation(layer.cell.candidate),
          .hidden = layer.hidden,
          .hidden_stride = layer.hidden_stride,
          .last_hidden = layer.last_hidden,
          .trace = layer.trace,
          .trace_stride = layer.trace_stride};
}

simd::LstmCells TunedCells(const Recurrence<float>& layer) {
  return {.peepholes = layer.cell.peepholes ? layer.bias + layer.columns() : nullptr,
          .initial = layer.initial_cell,
          .out = layer.cells,
          .out_stride = layer.size,
          .last = layer.last_cell,
          .activation = TunedActivation(layer.cell.cell),
          .candidate_first = !layer.cell.is_of_rnn()};
}

void RecurWithVectors(const Recurrence<float>& layer, Scratch& scratch) {
  if (layer.size == 0) return;
  using Kind = RecurrentCell::Kind;
  const RecurrentCell& cell = layer.cell;
  const simd::RecurrentBatch batch = TunedBatch(layer, scratch);
  if (cell.kind == Kind::kGru) return simd::Gru(batch, cell.origin_mode, scratch);
  if (cell.kind == Kind::kRnnGru) return simd::LateResetGru(batch, scratch);
  if (cell.kind == Kind::kRnnSimple) return simd::SimpleRecurrence(batch, scratch);
  simd::Lstm(batch, TunedCells(layer), scratch);
}

void PackStateWeights(const RecurrentCell& cell, const float* weights, int64_t size,
                      float* packed) {
  if (cell.is_of_rnn()) return simd::PackGates({weights, 1, size}, size, cell.gates(), packed);
  (cell.is_lstm() ? simd::PackLstm : simd::PackGru)(weights, size, packed);
}

absl::Status Infer(const PackStateWeightsArgs& op) {
  const RecurrentCell& cell = op.attrs.cell;
  const char* field = cell.is_of_rnn() ? "WeightList" : "Weight";
  LODE_RETURN_IF_ERROR(CheckRank(field, op.x, 2));
  const int64_t size = op.x.shape[cell.is_of_rnn() ? 1 : 0];
  const int64_t columns = MultiplySizes(cell.gates(), size);
  op.out.shape = {cell.gates(), size, Known(size) ? simd::PackedMatrixSize(1, size) : kUnknown};
  return CheckShape(field, op.x, cell.is_of_rnn() ? Shape{columns, size} : Shape{size, columns});
}

absl::Status RunCpu(const PackStateWeightsArgs& op) {
  PackStateWeights(op.attrs.cell, op.x.as<float>(), op.out.shape[1], op.out.as<float>());
  return absl::OkStatus();
}

}  // namespace lode::kernels
