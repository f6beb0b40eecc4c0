// The backward ops of gru, gru_unit and lstm.
#include "ops/recurrent/kernels/gru_lstm.h"

#include "ops/elementwise/kernels/optional.h"
#include "ops/recurrent/kernels/layer_steps_backward.h"

namespace lode::kernels {
namespace {

// An input of a layer, and where its gradient goes. Either may be null.
struct WithGradient {
  const Operand* value = nullptr;
  Operand* gradient = nullptr;
};

struct RaggedLayerGradient {
  static RaggedLayerGradient Of(const GruBackwardArgs& op) {
    return {CellOf(op.attrs),          op.d_hidden,          {&op.input, op.d_input},
            {&op.weight, op.d_weight}, {op.bias, op.d_bias}, {op.h0, op.d_h0}};
  }
  static RaggedLayerGradient Of(const GruUnitBackwardArgs& op) {
    return {.cell = CellOf(op.attrs),
            .d_hidden = op.d_hidden,
            .input = {&op.input, op.d_input},
            .weight = {&op.weight, op.d_weight},
            .bias = {op.bias, op.d_bias},
            .h0 = {&op.hidden_prev, op.d_hidden_prev},
            .d_gates = op.d_gate,
            .d_reset_states = op.d_reset_hidden_prev};
  }
  static RaggedLayerGradient Of(const LstmBackwardArgs& op) {
    return {
        CellOf(op.attrs),      op.d_hidden,      {&op.input, op.d_input}, {&op.weight, op.d_weight},
        {&op.bias, op.d_bias}, {op.h0, op.d_h0}, {op.c0, op.d_c0},        op.d_cell};
  }
  static RaggedLayerGradient Of(const GradientsFromTraceArgs& op) {
    return {.cell = op.attrs.cell,
            .d_hidden = op.d_hidden,
            .input = {&op.input, &op.d_input},
            .weight = {&op.weight, op.d_weight},
            .bias = {op.bias, op.d_bias},
            .h0 = {op.h0, op.d_h0},
            .c0 = {op.c0, op.d_c0},
            .d_cells = op.d_cell,
            .trace = &op.trace};
  }

  template <class T>
  absl::Status Run(LayerKernels<T>& kernels) const {
    Scratch& scratch = kernels.scratch;
    if (d_hidden.shape[1] == 0) return absl::OkStatus();
    Operand hidden;
    hidden.dtype = d_hidden.dtype;
    hidden.shape = d_hidden.shape;
    if (trace == nullptr) hidden.data = scratch.Take<T>(hidden.numel());
    const RaggedLayer forward = {cell,       *input.value, *weight.value, hidden,
                                 bias.value, h0.value,     c0.value};
    Recurrence<T> layer = forward.On<T>(kernels.side);
    if (trace == nullptr) {
      layer.trace_stride = simd::TraceStride(cell.gates(), layer.size);
      layer.trace = scratch.Take<T>(MultiplySizes(hidden.rows(), layer.trace_stride));
      LODE_RETURN_IF_ERROR(kernels.Recur(layer));
    } else {
      layer.trace = static_cast<T*>(trace->data);
      layer.trace_stride = trace->shape[1];
    }
    return BackPropagate<T>(
        {.layer = layer,
         .rows = hidden.rows(),
         .d_hidden = d_hidden.as<T>(),
         .d_input = input.gradient != nullptr ? input.gradient->as<T>()
                                              : scratch.Take<T>(input.value->numel()),
         .d_cells = ElementsOrNull<T>(d_cells),
         .d_gates = ElementsOrNull<T>(d_gates),
         .d_reset_states = ElementsOrNull<T>(d_reset_states),
         .d_weights = ElementsOrNull<T>(weight.gradient),
         .d_bias = ElementsOrNull<T>(bias.gradient),
         .d_initial_hidden = ElementsOrNull<T>(h0.gradient),
         .d_initial_cell = ElementsOrNull<T>(c0.gradient)},
        kernels);
  }

  RecurrentCell cell;
  const Operand& d_hidden;
  WithGradient input;
  WithGradient weight;
  WithGradient bias;
  WithGradient h0;
  WithGradient c0 = {};
  const Operand* d_cells = nullptr;
  const Operand* d_gates = nullptr;
  const Operand* d_reset_states = nullptr;
  const Operand* trace = nullptr;
};

template <class T, class Args>
absl::Status RunLayerBackOnHost(KernelPath path, const Args& op) {
  return WithHostKernels<T>(path, op.scratch, [&](LayerKernels<T>& kernels) {
    return RaggedLayerGradient::Of(op).Run(kernels);
  });
}

template <class Args>
absl::Status RunLayerBackPlainly(const Args& op) {
  return VisitFloat(op.input.dtype,
                    [&]<class T>(T) { return RunLayerBackOnHost<T>(KernelPath::kPlain, op); });
}

template <class Args>
absl::Status RunLayerBackTuned(const Args& op) {
  return RunLayerBackOnHost<float>(KernelPath::kTuned, op);
}

}  // namespace

absl::Status DifferentiateLayers(const GruBackwardArgs& op, LayerKernels<float>& kernels) {
  return RaggedLayerGradient::Of(op).Run(kernels);
}

absl::Status DifferentiateLayers(const GruUnitBackwardArgs& op, LayerKernels<float>& kernels) {
  return RaggedLayerGradient::Of(op).Run(kernels);
}

absl::Status DifferentiateLayers(const LstmBackwardArgs& op, LayerKernels<float>& kernels) {
  return RaggedLayerGradient::Of(op).Run(kernels);
}

absl::Status RunCpu(const GruBackwardArgs& op) { return RunLayerBackPlainly(op); }
absl::Status RunCpu(const GruUnitBackwardArgs& op) { return RunLayerBackPlainly(op); }
absl::Status RunCpu(const LstmBackwardArgs& op) { return RunLayerBackPlainly(op); }

absl::Status RunTuned(const GruBackwardArgs& op) { return RunLayerBackTuned(op); }
absl::Status RunTuned(const LstmBackwardArgs& op) { return RunLayerBackTuned(op); }

absl::Status RunTuned(const GruUnitBackwardArgs& op) {
  const bool only_hidden = op.d_gate == nullptr && op.d_reset_hidden_prev == nullptr;
  return only_hidden ? RunLayerBackTuned(op) : RunCpu(op);
}

// The op that made the trace has checked the layer's inputs, and the op that this one replaces
// that each gradient has its input.
absl::Status Infer(const GradientsFromTraceArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("Weight", op.weight, 2));
  const Shape states = {op.trace.rows(), op.weight.rows()};
  LODE_RETURN_IF_ERROR(CheckShape("Hidden@GRAD", op.d_hidden, states));
  if (op.d_cell != nullptr) LODE_RETURN_IF_ERROR(CheckShape("Cell@GRAD", *op.d_cell, states));
  const auto layer = RaggedLayerGradient::Of(op);
  for (const WithGradient& input : {layer.input, layer.weight, layer.bias, layer.h0, layer.c0}) {
    if (input.gradient != nullptr) input.gradient->ShapeLike(*input.value);
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const GradientsFromTraceArgs& op) { return RunLayerBackTuned(op); }

}  // namespace lode::kernels
