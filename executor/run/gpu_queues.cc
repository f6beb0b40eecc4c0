#include "executor/run/gpu_queues.h"

#include <new>

#include "framework/base/status.h"
#include "framework/op/call.h"

namespace lode::internal {

absl::StatusOr<std::unique_ptr<GpuQueues>> GpuQueues::Open(const Schedule& schedule) {
  std::unique_ptr<GpuQueues> queues(new GpuQueues(schedule));
  Backend* backend = nullptr;
  for (const GpuEvent& event : schedule.events) {
    const int index = event.gpu;
    LODE_ASSIGN_OR_RETURN(backend, GpuBackend(index));
    LODE_ASSIGN_OR_RETURN(std::unique_ptr<Event> made, backend->NewEvent(index));
    queues->events_.Add(std::move(made));
    const auto [gpu, is_new] = queues->gpus_.try_emplace(index, [index](size_t bytes) {
      const absl::StatusOr<Memory> memory = Allocate(CUDAPlace(index), bytes);
      if (!memory.ok()) throw std::bad_alloc();
      return memory->bytes;
    });
    if (!is_new) continue;
    for (const Lane lane : {Lane::kCompute, Lane::kUpload, Lane::kDownload}) {
      LODE_ASSIGN_OR_RETURN(gpu->second.streams[static_cast<int>(lane)], backend->NewStream(index));
    }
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
  // One stream runs all of a GPU's kernels, so each may have the whole of its scratch memory.
  call.scratch = &gpus_.at(step.stream.gpu).scratch;
  call.scratch->Reset();
  return CatchRefusal([&] {
    return StreamOf(step.stream)
        .Launch(*kernels_[step.launch()], call, /*tag=*/step.launch().index());
  });
}

absl::Status GpuQueues::Upload(const Step& step, Workspace& workspace) {
  const Transfer& transfer = schedule_.transfers[step.transfer()];
  Stream& stream = StreamOf(step.stream);
  for (const Transfer::Member& member : transfer.members) {
    const Layout::Site& site = workspace.layout().buffer(schedule_.values[member.to].buffer);
    if (!site.skipped) continue;
    LODE_RETURN_IF_ERROR(stream.Copy(workspace.operand(member.to).data,
                                     workspace.operand(member.from).data, site.bytes));
  }
  return stream.Copy(workspace.DataOf(transfer.device_buffer),
                     workspace.DataOf(transfer.host_buffer),
                     workspace.layout().transfer_bytes(transfer));
}

absl::Status GpuQueues::Download(const Step& step, Workspace& workspace) {
  const Operand& home = workspace.operand(schedule_.values[step.download()].home);
  return StreamOf(step.stream)
      .Copy(workspace.operand(step.download()).data, home.data, home.byte_size());
}

absl::Status GpuQueues::Record(const Step& step) {
  return StreamOf(step.stream).Record(*events_[step.event()]);
}

absl::Status GpuQueues::Wait(const Step& step) {
  Event& event = *events_[step.event()];
  if (step.stream.lane != Lane::kHost) return StreamOf(step.stream).Wait(event);
  LODE_RETURN_IF_ERROR(event.Synchronize());
  const std::optional<KernelFault> fault =
      StreamOf({Lane::kCompute, schedule_.events[step.event()].gpu}).TakeFault();
  if (!fault) return absl::OkStatus();
  return schedule_.launches[LaunchId(fault->tag)].node->Explain(Invalid(fault->message));
}

void GpuQueues::Drain() {
  for (auto& [index, gpu] : gpus_) {
    for (const std::unique_ptr<Stream>& stream : gpu.streams) {
      if (stream == nullptr) continue;
      // A failure may be that of the run and not of the GPU, and memory is about to be freed.
      if (!stream->Synchronize().ok()) stream->Synchronize().IgnoreError();
      stream->TakeFault();
    }
  }
}

void GpuQueues::EndRun() {
  for (auto& [index, gpu] : gpus_) gpu.scratch.DropOutgrown();
}

}  // namespace lode::internal
