#include "ops/cuda/stream.h"

#include <optional>

#include "ops/cuda/context.h"
#include "ops/cuda/device.h"
#include "ops/cuda_kernels.h"

namespace lode::cuda {
namespace {

// Runs `call` with a GPU current.
template <class Call>
absl::Status OnDevice(int device, const Call& call) {
  const DeviceScope scope(device);
  return scope.status().ok() ? call() : scope.status();
}

class CudaEvent final : public Event {
 public:
  CudaEvent(int device, cudaEvent_t event) : device_(device), event_(event) {}
  ~CudaEvent() override {
    const DeviceScope scope(device_);
    Check(cudaEventDestroy(event_), "destroy an event").IgnoreError();
  }

  static cudaEvent_t Of(Event& event) { return static_cast<CudaEvent&>(event).event_; }

  absl::Status Synchronize() override {
    return OnDevice(device_,
                    [&] { return Check(cudaEventSynchronize(event_), "finish its work"); });
  }

 private:
  int device_;
  cudaEvent_t event_;
};

class CudaStream final : public Stream {
 public:
  CudaStream(Device& device, cudaStream_t stream, FaultRecord* fault)
      : device_(device),
        stream_(stream),
        fault_(fault),
        context_(std::in_place, device, stream, fault) {}

  ~CudaStream() override {
    const DeviceScope scope(device_.index());
    // Queued kernels may yet write the fault record.
    if (Synchronize().ok()) device_.ReturnFaultRecord(fault_);
    context_.reset();
    Check(cudaStreamDestroy(stream_), "destroy a stream").IgnoreError();
  }

  absl::Status Copy(void* to, const void* from, size_t bytes) override {
    return OnDevice(device_.index(), [&] { return context_->Copy(to, from, bytes); });
  }

  absl::Status Launch(const GpuKernel& kernel, const OpCall& call, int tag) override {
    context_->set_tag(tag);
    return OnDevice(device_.index(), [&] { return kernel.launch(call, *context_); });
  }

  absl::Status Record(Event& event) override {
    return OnDevice(device_.index(), [&] {
      return Check(cudaEventRecord(CudaEvent::Of(event), stream_), "record an event");
    });
  }

  absl::Status Wait(Event& event) override {
    return OnDevice(device_.index(), [&] {
      return Check(cudaStreamWaitEvent(stream_, CudaEvent::Of(event), 0), "wait for an event");
    });
  }

  absl::Status Synchronize() override {
    return OnDevice(device_.index(),
                    [&] { return Check(cudaStreamSynchronize(stream_), "finish its work"); });
  }

  std::optional<KernelFault> TakeFault() override { return context_->TakeFault(); }

 private:
  Device& device_;
  cudaStream_t stream_;
  FaultRecord* fault_;
  std::optional<Context> context_;  // Goes before the stream does.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Stream>> MakeStream(Device& device) {
  const DeviceScope scope(device.index());
  LODE_RETURN_IF_ERROR(scope.status());
  LODE_ASSIGN_OR_RETURN(FaultRecord * fault, device.TakeFaultRecord());
  cudaStream_t stream = nullptr;
  const absl::Status status =
      Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  if (status.ok()) return std::unique_ptr<Stream>(new CudaStream(device, stream, fault));
  device.ReturnFaultRecord(fault);
  return status;
}

absl::StatusOr<std::unique_ptr<Event>> MakeEvent(int device) {
  cudaEvent_t event = nullptr;
  LODE_RETURN_IF_ERROR(OnDevice(device, [&] {
    return Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  }));
  return std::unique_ptr<Event>(new CudaEvent(device, event));
}

}  // namespace lode::cuda
