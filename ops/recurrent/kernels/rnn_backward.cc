// The backward op of `rnn`, which first runs all the layers again with traces.
#include "ops/recurrent/kernels/rnn.h"

#include <memory>

#include "ops/elementwise/kernels/optional.h"
#include "ops/recurrent/kernels/layer_steps_backward.h"

namespace lode::kernels {
namespace {

// Padding may hold anything, and a product over all the rows would spread a NaN.
template <class T>
const T* WithZeroPadding(const Operand& input, const Sequences& sequences, Scratch& scratch) {
  if (sequences.lengths == nullptr) return input.as<T>();
  const int64_t width = input.shape[2];
  T* copy = TakeZeros<T>(input.numel(), scratch);
  for (int64_t s = 0; s < sequences.count; ++s) {
    for (int64_t step = 0; step < sequences.Length(s); ++step) {
      const int64_t first = sequences.Row(s, step) * width;
      std::copy_n(input.as<T>() + first, width, copy + first);
    }
  }
  return copy;
}

// Takes the gradient of one pass's states back to its weights, and adds to `d_in` if it is wanted.
template <class T>
void DifferentiatePass(KernelPath path, const RnnBackwardArgs& op, const RnnPass<T>& pass,
                       int64_t index, const T* d_hidden, T* d_in) {
  const InputProjection<T>& p = pass.projection;
  const int64_t first_state = index * pass.recurrence.sequences.count * op.attrs.hidden_size;
  const auto state = [&](auto list, size_t i) {
    return i < list.size() ? list[i]->template as<T>() + first_state : nullptr;
  };
  const auto d_weights = [&](size_t i) {
    return op.d_weight_list.empty() ? nullptr : op.d_weight_list[2 * index + i]->as<T>();
  };
  const size_t biases = op.weight_list.size() / 2;
  T* d_projected = p.out;
  BackPropagate<T>(path,
                   {.layer = pass.recurrence,
                    .rows = p.rows,
                    .d_hidden = d_hidden,
                    .d_input = d_projected,
                    .d_last_hidden = state(op.d_state, 0),
                    .d_last_cell = state(op.d_state, 1),
                    .d_weights = d_weights(1),
                    .d_bias = d_weights(biases + 1),
                    .d_initial_hidden = state(op.d_pre_state, 0),
                    .d_initial_cell = state(op.d_pre_state, 1)},
                   op.scratch);
  if (!op.d_weight_list.empty()) {
    MultiplyStrided<T>(path, {p.columns, p.rows, p.depth}, {d_projected, 1, p.columns},
                       {p.in, p.depth}, {d_weights(0), p.depth});
    SumOverRows(path, d_projected, p.rows, p.columns, d_weights(biases));
  }
  if (d_in == nullptr) return;
  MultiplyStrided<T>(path, {p.rows, p.columns, p.depth}, {d_projected, p.columns},
                     {p.weights, p.depth}, {d_in, p.depth},
                     /*accumulate=*/pass.recurrence.cell.reverse);
}

template <class T>
absl::Status DifferentiateRnn(KernelPath path, const RnnBackwardArgs& op) {
  Operand unused;
  const RnnArgs forward = {op.input, op.pre_state, op.weight_list, op.sequence_length,
                           unused,   {},           op.attrs,       op.scratch};
  const Sequences sequences = RnnSequences(forward);
  LODE_RETURN_IF_ERROR(sequences.CheckLengths());
  const int directions = DirectionsOf(op.attrs);
  const int64_t layers = op.attrs.num_layers;
  const int64_t size = op.attrs.hidden_size;
  const int64_t rows = sequences.count * sequences.steps;
  const int64_t out_size = op.d_out.numel();
  T* outs = TakeZeros<T>(MultiplySizes(layers, out_size), op.scratch);
  T* projected = op.scratch.Take<T>(MultiplySizes(rows, CellOf(op.attrs).gates() * size));
  auto* passes = op.scratch.Take<RnnPass<T>>(layers * directions);

  const T* in = WithZeroPadding<T>(op.input, sequences, op.scratch);
  for (int64_t layer = 0; layer < layers; in = outs + layer++ * out_size) {
    for (int direction = 0; direction < directions; ++direction) {
      RnnPass<T>& pass = *std::construct_at(
          passes + layer * directions + direction,
          RnnPass<T>::Of(forward, layer, direction, in, projected, outs + layer * out_size));
      const InputProjection<T>& p = pass.projection;
      MultiplyStrided<T>(path, {rows, p.depth, p.columns}, {in, p.depth}, {p.weights, 1, p.depth},
                         {projected, p.columns}, /*accumulate=*/false, p.bias);
      RunWithTrace(path, rows, pass.recurrence, op.scratch);
    }
  }

  const T* d_out = op.d_out.as<T>();
  for (int64_t layer = layers - 1; layer >= 0; --layer) {
    // Only the layer above reads this one's output, so that has become free.
    T* d_in = layer > 0 ? outs + layer * out_size : ElementsOrNull<T>(op.d_input);
    for (int direction = 0; direction < directions; ++direction) {
      const int64_t index = layer * directions + direction;
      DifferentiatePass(path, op, passes[index], index,
                        rows > 0 ? d_out + direction * size : nullptr, d_in);
    }
    d_out = d_in;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunCpu(const RnnBackwardArgs& op) {
  return VisitFloat(op.input.dtype,
                    [&]<class T>(T) { return DifferentiateRnn<T>(KernelPath::kPlain, op); });
}

absl::Status RunTuned(const RnnBackwardArgs& op) {
  return DifferentiateRnn<float>(KernelPath::kTuned, op);
}

}  // namespace lode::kernels
