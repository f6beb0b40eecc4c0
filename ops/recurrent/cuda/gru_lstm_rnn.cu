#include "ops/recurrent/cuda/layer_steps.h"
#include "ops/recurrent/kernels/gru_lstm.h"
#include "ops/recurrent/kernels/rnn.h"
#include "ops/sequence/cuda/lengths.h"

namespace lode::kernels {
namespace {

struct CudaRnnKernels {
  absl::Status Zero(float* data, int64_t count) const {
    return gpu.Zero(data, count * sizeof(float));
  }
  absl::Status Project(const InputProjection<float>& p) const {
    LODE_RETURN_IF_ERROR(gpu.ForEach(p.rows * p.columns, [=] __device__(int64_t i) {
      p.out[i] = p.bias[cuda::Divide(i, p.columns).remainder];
    }));
    return gpu.Multiply({.rows = p.rows,
                         .columns = p.columns,
                         .depth = p.depth,
                         .a = {p.in, p.depth},
                         .b = {.data = p.weights, .row_stride = p.depth, .transposed = true},
                         .out = {p.out, p.columns},
                         .accumulate = true});
  }
  absl::Status Recur(absl::Span<const Recurrence<float>> directions) const {
    return RecurOnGpu(directions, scratch, gpu);
  }

  Scratch& scratch;
  cuda::Context& gpu;
};

absl::Status RunLayerOnGpu(const RaggedLayer& layer, Scratch& scratch, cuda::Context& gpu) {
  return RecurOnGpu({layer.On<float>(Side::kDevice)}, scratch, gpu);
}

}  // namespace

absl::Status RunCuda(const GruArgs& op, cuda::Context& gpu) {
  return RunLayerOnGpu(RaggedLayer::Of(op), op.scratch, gpu);
}

absl::Status RunCuda(const GruUnitArgs& op, cuda::Context& gpu) {
  return RunLayerOnGpu(RaggedLayer::Of(op), op.scratch, gpu);
}

absl::Status RunCuda(const LstmArgs& op, cuda::Context& gpu) {
  return RunLayerOnGpu(RaggedLayer::Of(op), op.scratch, gpu);
}

absl::Status RunCuda(const RecurrentLayersArgs& op, cuda::Context& gpu) {
  Recurrence<float> layers[RecurrentCells::kMost];
  for (size_t i = 0; i < op.input.size(); ++i) {
    layers[i] = RaggedLayer::Of(op, i).On<float>(Side::kDevice);
  }
  return RecurOnGpu({layers, op.input.size()}, op.scratch, gpu);
}

absl::Status RunCuda(const RnnArgs& op, cuda::Context& gpu) {
  LODE_RETURN_IF_ERROR(ReportBadLengths(RnnSequences(op), gpu));
  return RunRnnLayers<float>(op, CudaRnnKernels{op.scratch, gpu});
}

}  // namespace lode::kernels
