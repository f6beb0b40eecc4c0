#include "ops/elementwise/cuda/elementwise.h"
#include "ops/nn/kernels/cross_entropy.h"
#include "ops/nn/kernels/loss.h"
#include "ops/reduce/cuda/team.h"

namespace lode::kernels {
namespace {

template <class Functor>
absl::Status LaunchClassLines(const Functor& functor, cuda::Context& gpu) {
  const cuda::FaultReporter faults = gpu.Faults(LabelOutsideClasses);
  const auto checked = [=] __device__(int64_t line, const Team& team) {
    const ClassLines<float>& lines = functor.lines;
    if (!lines.soft && lines.IsMislabelled(line))
      faults.Report(lines.Label(line), line, lines.split.size);
    functor(line, team);
  };
  const AxisSplit& split = functor.lines.split;
  return ForEachRow(gpu, functor.lines.count(), split.size, split.inner, checked);
}

template <class Functor>
absl::Status LaunchLosses(const Operand& predictions, const Operand& labels, Operand& losses,
                          Functor functor, cuda::Context& gpu) {
  const float* x = predictions.as<float>();
  const float* label = labels.as<float>();
  float* out = losses.as<float>();
  return gpu.ForEach(losses.numel(),
                     [=] __device__(int64_t i) { out[i] = functor.Loss(x[i], label[i]); });
}

absl::StatusOr<SigmoidLoss> SigmoidLossOnGpu(const SigmoidCrossEntropyWithLogitsAttrs& attrs,
                                             const Operand& labels, Scratch& scratch,
                                             cuda::Context& gpu) {
  if (!attrs.normalize) return SigmoidLoss{attrs.ignore_index, nullptr};
  auto* counted = scratch.Take<int64_t>(1);
  const float* label = labels.as<float>();
  const int64_t size = labels.numel();
  const auto ignored = static_cast<float>(attrs.ignore_index);
  const auto count = [=] __device__(int64_t /*row*/, const Team& team) {
    int64_t total = 0;
    for (int64_t i = team.member; i < size; i += team.size) total += label[i] != ignored;
    total = team.Reduce(total, [](int64_t a, int64_t b) { return a + b; });
    if (team.member == 0) *counted = total;
  };
  LODE_RETURN_IF_ERROR(ForEachRow(gpu, 1, size, 1, count));
  return SigmoidLoss{attrs.ignore_index, counted};
}

}  // namespace

absl::Status RunCuda(const CrossEntropyArgs& op, cuda::Context& gpu) {
  return LaunchClassLines(CrossEntropyOf<float>(Classification::OfProbabilities(op), op.y, nullptr),
                          gpu);
}

absl::Status RunCuda(const CrossEntropyBackwardArgs& op, cuda::Context& gpu) {
  const CrossEntropyGradients d = {op.d_y, nullptr, op.d_x, op.d_label};
  return LaunchClassLines(CrossEntropyChain<float>(Classification::OfProbabilities(op), d), gpu);
}

absl::Status RunCuda(const SoftmaxWithCrossEntropyArgs& op, cuda::Context& gpu) {
  return LaunchClassLines(CrossEntropyOf<float>(Classification::OfLogits(op), op.loss, op.softmax),
                          gpu);
}

absl::Status RunCuda(const SoftmaxWithCrossEntropyBackwardArgs& op, cuda::Context& gpu) {
  const CrossEntropyGradients d = {op.d_loss, op.d_softmax, op.d_logits, op.d_label};
  return LaunchClassLines(CrossEntropyChain<float>(Classification::OfLogits(op), d), gpu);
}

absl::Status RunCuda(const SigmoidCrossEntropyWithLogitsArgs& op, cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const SigmoidLoss loss,
                        SigmoidLossOnGpu(op.attrs, op.label, op.scratch, gpu));
  return LaunchLosses(op.x, op.label, op.out, loss, gpu);
}

absl::Status RunCuda(const SigmoidCrossEntropyWithLogitsBackwardArgs& op, cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const SigmoidLoss loss,
                        SigmoidLossOnGpu(op.attrs, op.label, op.scratch, gpu));
  return ChainPairsOnGpu(GradientsOf(op), loss, gpu);
}

absl::Status RunCuda(const LogLossArgs& op, cuda::Context& gpu) {
  return LaunchLosses(op.predicted, op.labels, op.loss, PaddedLogLoss{op.attrs.epsilon}, gpu);
}

absl::Status RunCuda(const LogLossBackwardArgs& op, cuda::Context& gpu) {
  return ChainPairsOnGpu(GradientsOf(op), PaddedLogLoss{op.attrs.epsilon}, gpu);
}

absl::Status RunCuda(const BceLossArgs& op, cuda::Context& gpu) {
  return LaunchLosses(op.x, op.label, op.out, BoundedLogLoss{}, gpu);
}

absl::Status RunCuda(const BceLossBackwardArgs& op, cuda::Context& gpu) {
  return ChainPairsOnGpu(GradientsOf(op), BoundedLogLoss{}, gpu);
}

absl::Status RunCuda(const CosSimArgs& op, cuda::Context& gpu) {
  const CosineOf<float> cosine(op);
  return ForEachRow(gpu, cosine.rows(), cosine.width, 1, cosine);
}

}  // namespace lode::kernels
