// How an Execution runs loops, branches and the ops of arrays.
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "executor/run/execution.h"
#include "framework/base/status.h"
#include "framework/op/registry.h"

namespace lode::internal {

absl::Status Execution::RunControlOp(const Launch& launch, BoundLaunch& bound) {
  const absl::Cleanup forget_copies = [&] { bound.gpu_copies.clear(); };
  LODE_RETURN_IF_ERROR(
      CatchRefusal([&] { return launch.node->def->run_control(bound.call, *this); }));
  for (const std::vector<PlacedId>& slot : launch.outputs) {
    for (const PlacedId output : slot) LODE_RETURN_IF_ERROR(workspace_.Accept(output));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Execution::Hold(const Operand& input) {
  return workspace_.Hold(workspace_.IdOf(input));
}

void Execution::Give(Operand& output, const Tensor& tensor) {
  workspace_.Give(workspace_.IdOf(output), tensor);
}

absl::StatusOr<Tensor> Execution::RunOnGpu(std::string_view type, absl::Span<const Tensor> inputs,
                                           const AttrMap& attrs, Place gpu) {
  return streams_.RunNow(*FindOp(type), inputs, attrs, gpu);
}

// Comes before the first iteration.
absl::Status Execution::BeginBody(const Step& step, absl::Span<Tensor> values) {
  const Node& node = *schedule_.launches[step.launch()].node;
  BoundLaunch& bound = launches_[step.launch()];
  if (bound.body == nullptr) bound.body = std::make_unique<Execution>(routine_.BodyOf(node), this);
  bound.gpu_copies.resize(values.size());
  // The op holds its inputs now. Without other holders, the body may work on them in place.
  for (const BufferId buffer : step.releases) workspace_.Release(buffer, /*queued=*/false);
  if (!node.Is("while")) return absl::OkStatus();

  // What a loop only reads is copied to where it is needed once, and not in each iteration.
  const Schedule& body = bound.body->schedule_;
  // The first value is the condition, which the loop itself reads on the host.
  for (size_t i = 1; i < values.size(); ++i) {
    if (!body.IsInvariant(i)) continue;
    const Buffer& need = body.BufferOf(body.feeds[i]);
    if (need.read_on_gpu) {
      LODE_ASSIGN_OR_RETURN(Tensor on_gpu, values[i].To(*need.read_on_gpu));
      (need.read_on_host ? bound.gpu_copies[i].emplace() : values[i]) = std::move(on_gpu);
    }
    if (need.read_on_host && values[i].place().is_gpu()) {
      LODE_ASSIGN_OR_RETURN(values[i], values[i].To(CPUPlace()));
    }
  }
  return absl::OkStatus();
}

absl::Status Execution::RunBody(absl::Span<Tensor> values) {
  LODE_RETURN_IF_ERROR(context_.CountIteration());
  const Step& step = schedule_.steps[next_step_];
  BoundLaunch& bound = launches_[step.launch()];
  const bool first = bound.gpu_copies.empty();
  if (first) LODE_RETURN_IF_ERROR(BeginBody(step, values));
  Execution& body = *bound.body;
  body.repeating_ = !first;
  const absl::Cleanup reset = [&] { body.Reset(); };
  for (int i = 0; i < std::ssize(values); ++i) {
    LODE_RETURN_IF_ERROR(body.Feed(i, values[i]));
    if (i < std::ssize(body.schedule_.results)) values[i] = {};
    if (const std::optional<Tensor>& copy = bound.gpu_copies[i])
      body.workspace_.GiveCopy(body.schedule_.feeds[i], *copy);
  }
  LODE_RETURN_IF_ERROR(body.Start());
  return body.Finish(values);
}

}  // namespace lode::internal
