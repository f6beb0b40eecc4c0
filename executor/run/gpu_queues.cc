#include "executor/run/gpu_queues.h"

#include "framework/base/status.h"

namespace lode::internal {

absl::StatusOr<std::unique_ptr<GpuQueues>> GpuQueues::Open(const Schedule& schedule,
                                                           GpuStreams& streams) {
  std::unique_ptr<GpuQueues> queues(new GpuQueues(schedule, streams));
  Backend* backend = nullptr;
  for (const GpuEvent& event : schedule.events) {
    LODE_ASSIGN_OR_RETURN(backend, GpuBackend(event.gpu));
    LODE_RETURN_IF_ERROR(streams.Open(event.gpu));
    LODE_ASSIGN_OR_RETURN(std::unique_ptr<Event> made, backend->NewEvent(event.gpu));
    queues->events_.Add(std::move(made));
  }
  for (const internal::Launch& launch : schedule.launches) {
    const Node& node = *launch.node;
    queues->kernels_.Add(node.place.is_gpu() ? backend->FindKernel(node.def->type) : nullptr);
  }
  return queues;
}

absl::Status GpuQueues::Launch(const Step& step, OpCall call, Workspace& workspace) {
  for (const auto& [placed, lod] : schedule_.launches[step.launch()].lods) {
    const Layout::Site& site = workspace.layout().lod(lod);
    workspace.operand(placed).device_lod =
        !site.within ? nullptr
                     : reinterpret_cast<int64_t*>(workspace.DataOf(site.within) + site.offset);
  }
  return streams_.Launch(step.stream.gpu, *kernels_[step.launch()], call,
                         /*tag=*/step.launch().index());
}

absl::Status GpuQueues::Upload(const Step& step, Workspace& workspace) {
  const Transfer& transfer = schedule_.transfers[step.transfer()];
  Stream& stream = streams_[step.stream];
  for (const Transfer::Member& member : transfer.members) {
    const Layout::Site& site = workspace.layout().buffer(schedule_.values[member.to].buffer);
    if (!site.skipped || site.resident) continue;
    LODE_RETURN_IF_ERROR(stream.Copy(workspace.operand(member.to).data,
                                     workspace.operand(member.from).data, site.bytes));
  }
  return stream.Copy(workspace.DataOf(transfer.device_buffer),
                     workspace.DataOf(transfer.host_buffer),
                     workspace.layout().transfer_bytes(transfer));
}

absl::Status GpuQueues::Download(const Step& step, Workspace& workspace) {
  const Operand& home = workspace.operand(schedule_.values[step.download()].home);
  return streams_[step.stream].Copy(workspace.operand(step.download()).data, home.data,
                                    home.byte_size());
}

absl::Status GpuQueues::Record(const Step& step) {
  return streams_[step.stream].Record(*events_[step.event()]);
}

absl::Status GpuQueues::Wait(const Step& step) {
  Event& event = *events_[step.event()];
  if (step.stream.lane != Lane::kHost) return streams_[step.stream].Wait(event);
  LODE_RETURN_IF_ERROR(event.Synchronize());
  const std::optional<KernelFault> fault =
      streams_[{Lane::kCompute, schedule_.events[step.event()].gpu}].TakeFault();
  if (!fault) return absl::OkStatus();
  return schedule_.launches[LaunchId(fault->tag)].node->Explain(Invalid(fault->message));
}

}  // namespace lode::internal
