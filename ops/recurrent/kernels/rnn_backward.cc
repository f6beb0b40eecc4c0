// The backward op of `rnn`, which first runs all the layers again with traces.
#include "ops/recurrent/kernels/rnn.h"

#include "ops/elementwise/kernels/optional.h"
#include "ops/recurrent/kernels/layer_steps_backward.h"

namespace lode::kernels {
namespace {

// Takes the gradient of one pass's states back to its weights, and adds to `d_in` if it is wanted.
template <class T>
absl::Status DifferentiatePass(const RnnBackwardArgs& op, const RnnPass<T>& pass, int64_t index,
                               const T* d_hidden, T* d_in, LayerKernels<T>& kernels) {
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
  LODE_RETURN_IF_ERROR(BackPropagate<T>({.layer = pass.recurrence,
                                         .rows = p.rows,
                                         .d_hidden = d_hidden,
                                         .d_input = d_projected,
                                         .d_last_hidden = state(op.d_state, 0),
                                         .d_last_cell = state(op.d_state, 1),
                                         .d_weights = d_weights(1),
                                         .d_bias = d_weights(biases + 1),
                                         .d_initial_hidden = state(op.d_pre_state, 0),
                                         .d_initial_cell = state(op.d_pre_state, 1)},
                                        kernels));
  if (!op.d_weight_list.empty()) {
    LODE_RETURN_IF_ERROR(kernels.Multiply({p.columns, p.rows, p.depth}, {d_projected, 1, p.columns},
                                          {p.in, p.depth}, {d_weights(0), p.depth},
                                          /*accumulate=*/false));
    LODE_RETURN_IF_ERROR(kernels.SumColumns(d_projected, p.rows, p.columns, d_weights(biases)));
  }
  if (d_in == nullptr) return absl::OkStatus();
  return kernels.Multiply({p.rows, p.columns, p.depth}, {d_projected, p.columns},
                          {p.weights, p.depth}, {d_in, p.depth},
                          /*accumulate=*/pass.recurrence.cell.reverse);
}

template <class T>
absl::Status DifferentiateRnn(const RnnBackwardArgs& op, LayerKernels<T>& kernels) {
  Operand unused;
  const RnnArgs forward = {op.input, op.pre_state, op.weight_list, op.sequence_length,
                           unused,   {},           op.attrs,       op.scratch};
  const Sequences sequences = RnnSequences(forward);
  LODE_RETURN_IF_ERROR(kernels.CheckLengths(sequences));
  const int directions = DirectionsOf(op.attrs);
  const int64_t layers = op.attrs.num_layers;
  const int64_t size = op.attrs.hidden_size;
  const int64_t rows = sequences.count * sequences.steps;
  const int64_t out_size = op.d_out.numel();
  const int gates = CellOf(op.attrs).gates();
  const int64_t trace_stride = simd::TraceStride(gates, size);
  const int64_t trace_size = MultiplySizes(rows, trace_stride);
  T* outs = op.scratch.Take<T>(MultiplySizes(layers, out_size));
  T* traces = op.scratch.Take<T>(MultiplySizes(layers * directions, trace_size));
  T* projected = op.scratch.Take<T>(MultiplySizes(rows, gates * size));
  const T* input = op.input.as<T>();
  if (op.sequence_length != nullptr) {
    // Padding may hold anything, and a product over all the rows would spread a NaN.
    T* copy = op.scratch.Take<T>(op.input.numel());
    LODE_RETURN_IF_ERROR(kernels.Zero(copy, op.input.numel()));
    LODE_RETURN_IF_ERROR(kernels.CopySteps(sequences, op.input.shape[2], input, copy));
    LODE_RETURN_IF_ERROR(kernels.Zero(outs, layers * out_size));
    LODE_RETURN_IF_ERROR(kernels.Zero(traces, layers * directions * trace_size));
    input = copy;
  }
  const auto pass_of = [&](int64_t layer, int direction) {
    T* out = outs + layer * out_size;
    auto pass = RnnPass<T>::Of(forward, layer, direction, layer == 0 ? input : out - out_size,
                               projected, out);
    pass.recurrence.trace = traces + (layer * directions + direction) * trace_size;
    pass.recurrence.trace_stride = trace_stride;
    return pass;
  };

  for (int64_t layer = 0; layer < layers; ++layer) {
    for (int direction = 0; direction < directions; ++direction) {
      const RnnPass<T> pass = pass_of(layer, direction);
      LODE_RETURN_IF_ERROR(kernels.Project(pass.projection));
      LODE_RETURN_IF_ERROR(kernels.Recur(pass.recurrence));
    }
  }

  const T* d_out = op.d_out.as<T>();
  for (int64_t layer = layers - 1; layer >= 0; --layer) {
    // Only the layer above reads this one's output, so that has become free.
    T* d_in = layer > 0 ? outs + layer * out_size : ElementsOrNull<T>(op.d_input);
    for (int direction = 0; direction < directions; ++direction) {
      LODE_RETURN_IF_ERROR(
          DifferentiatePass(op, pass_of(layer, direction), layer * directions + direction,
                            rows > 0 ? d_out + direction * size : nullptr, d_in, kernels));
    }
    d_out = d_in;
  }
  return absl::OkStatus();
}

template <class T>
absl::Status DifferentiateRnnOnHost(KernelPath path, const RnnBackwardArgs& op) {
  return WithHostKernels<T>(
      path, op.scratch, [&](LayerKernels<T>& kernels) { return DifferentiateRnn(op, kernels); });
}

}  // namespace

absl::Status DifferentiateLayers(const RnnBackwardArgs& op, LayerKernels<float>& kernels) {
  return DifferentiateRnn(op, kernels);
}

absl::Status RunCpu(const RnnBackwardArgs& op) {
  return VisitFloat(op.input.dtype,
                    [&]<class T>(T) { return DifferentiateRnnOnHost<T>(KernelPath::kPlain, op); });
}

absl::Status RunTuned(const RnnBackwardArgs& op) {
  return DifferentiateRnnOnHost<float>(KernelPath::kTuned, op);
}

}  // namespace lode::kernels
