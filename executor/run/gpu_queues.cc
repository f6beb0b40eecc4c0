#include "executor/run/gpu_queues.h"

#include <new>

#include "framework/base/status.h"

namespace lode::internal {

absl::StatusOr<std::unique_ptr<GpuQueues>> GpuQueues::Open(const Schedule& schedule) {
  std::unique_ptr<GpuQueues> queues(new GpuQueues(schedule));
  Backend* backend = nullptr;
  for (const int index : schedule.events) {
    LODE_ASSIGN_OR_RETURN(backend, GpuBackend(index));
    LODE_ASSIGN_OR_RETURN(queues->events_.emplace_back(), backend->NewEvent(index));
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
    queues->kernels_.push_back(node.place.is_gpu() ? backend->FindKernel(node.def->type) : nullptr);
  }
  return queues;
}

absl::Status GpuQueues::Launch(const Step& step, OpCall call, Workspace& workspace) {
  for (const auto& [slot, lod] : schedule_.launches[step.index].lods) {
    const Layout::Site& site = workspace.layout().lod(lod);
    workspace.operand(slot).device_lod =
        site.block < 0 ? nullptr
                       : reinterpret_cast<int64_t*>(workspace.BlockData(site.block) + site.offset);
  }
  // One stream runs all of a GPU's kernels, so each may have the whole of its scratch memory.
  call.scratch = &gpus_.at(step.stream.gpu).scratch;
  call.scratch->Reset();
  return StreamOf(step.stream).Launch(*kernels_[step.index], call, /*tag=*/step.index);
}

absl::Status GpuQueues::Upload(const Step& step, Workspace& workspace) {
  const Pack& pack = schedule_.packs[step.index];
  Stream& stream = StreamOf(step.stream);
  for (const Pack::Member& member : pack.members) {
    const Layout::Site& site = workspace.layout().buffer(schedule_.slots[member.to].buffer);
    if (!site.skipped) continue;
    LODE_RETURN_IF_ERROR(stream.Copy(workspace.operand(member.to).data,
                                     workspace.operand(member.from).data, site.bytes));
  }
  return stream.Copy(workspace.BlockData(pack.device_block), workspace.BlockData(pack.host_block),
                     workspace.layout().transfer_bytes(pack));
}

absl::Status GpuQueues::Download(const Step& step, Workspace& workspace) {
  const Operand& home = workspace.operand(schedule_.slots[step.index].home);
  return StreamOf(step.stream)
      .Copy(workspace.operand(step.index).data, home.data, home.byte_size());
}

absl::Status GpuQueues::Record(const Step& step) {
  return StreamOf(step.stream).Record(*events_[step.index]);
}

absl::Status GpuQueues::Wait(const Step& step) {
  Event& event = *events_[step.index];
  if (step.stream.lane != Lane::kHost) return StreamOf(step.stream).Wait(event);
  LODE_RETURN_IF_ERROR(event.Synchronize());
  const std::optional<KernelFault> fault =
      StreamOf({Lane::kCompute, schedule_.events[step.index]}).TakeFault();
  if (!fault) return absl::OkStatus();
  return schedule_.launches[fault->tag].node->Explain(Invalid(fault->message));
}

void GpuQueues::Drain() {
  for (auto& [index, gpu] : gpus_) {
    for (const std::unique_ptr<Stream>& stream : gpu.streams) {
      if (stream == nullptr) continue;
      // A failure may be that of the call and not of the GPU, and memory is about to be freed.
      if (!stream->Synchronize().ok()) stream->Synchronize().IgnoreError();
      stream->TakeFault();
    }
  }
}

void GpuQueues::EndCall() {
  for (auto& [index, gpu] : gpus_) gpu.scratch.DropOutgrown();
}

}  // namespace lode::internal
