#include "executor/run/gpu_streams.h"

#include <new>

#include "framework/base/status.h"
#include "framework/op/call.h"
#include "framework/op/signature.h"

namespace lode::internal {

absl::Status GpuStreams::Open(int gpu) {
  if (gpus_.contains(gpu)) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(Backend * backend, GpuBackend(gpu));
  Gpu opened = {Scratch([gpu](size_t bytes) {
    const absl::StatusOr<Memory> memory = Allocate(CUDAPlace(gpu), bytes);
    if (!memory.ok()) throw std::bad_alloc();
    return memory->bytes;
  })};
  for (const Lane lane : {Lane::kCompute, Lane::kUpload, Lane::kDownload}) {
    LODE_ASSIGN_OR_RETURN(opened.streams[static_cast<int>(lane)], backend->NewStream(gpu));
  }
  gpus_.emplace(gpu, std::move(opened));
  return absl::OkStatus();
}

absl::Status GpuStreams::Launch(int gpu, const GpuKernel& kernel, OpCall call, int tag) {
  call.scratch = &gpus_.at(gpu).scratch;
  call.scratch->Reset();
  return CatchRefusal([&] { return (*this)[{Lane::kCompute, gpu}].Launch(kernel, call, tag); });
}

absl::StatusOr<Tensor> GpuStreams::RunNow(const OpDef& def, absl::Span<const Tensor> inputs,
                                          const AttrMap& attrs, Place gpu) {
  LODE_RETURN_IF_ERROR(Open(gpu.index));
  Signature signature = {OperandsBySlot(def.inputs.size()), {{Operand()}}};
  std::vector<Tensor> on_gpu;
  for (const Tensor& input : inputs) {
    LODE_ASSIGN_OR_RETURN(on_gpu.emplace_back(), input.To(gpu));
    Operand& operand = signature.inputs[0].emplace_back();
    operand.View(on_gpu.back());
    operand.lod = {};
  }
  LODE_RETURN_IF_ERROR(signature.Infer(def, attrs));
  Operand& output = signature.outputs[0][0];
  LODE_ASSIGN_OR_RETURN(Tensor result, Empty(output.shape, output.dtype, {gpu}));
  output.data = result.mutable_data();
  LODE_ASSIGN_OR_RETURN(const BoundAttrs bound, BindAttrs(def, attrs));
  const OperandTable table = signature.Table();
  absl::Status status = Launch(gpu.index, *(*GpuBackend())->FindKernel(def.type),
                               table.Call(bound.get(), nullptr), /*tag=*/0);
  // Even after a failure, as the operands are about to be freed.
  status.Update((*this)[{Lane::kCompute, gpu.index}].Synchronize());
  LODE_RETURN_IF_ERROR(status);
  return result;
}

void GpuStreams::Drain() {
  for (auto& [index, gpu] : gpus_) {
    for (const std::unique_ptr<Stream>& stream : gpu.streams) {
      if (stream == nullptr) continue;
      // A failure may be that of the run and not of the GPU, and memory is about to be freed.
      if (!stream->Synchronize().ok()) stream->Synchronize().IgnoreError();
      stream->TakeFault();
    }
  }
}

void GpuStreams::EndRun() {
  for (auto& [index, gpu] : gpus_) gpu.scratch.DropOutgrown();
}

}  // namespace lode::internal
