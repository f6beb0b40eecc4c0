// The plug-in's entry point, and its Backend.
#include "framework/device/backend.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <vector>

#include "framework/base/status.h"
#include "framework/device/place.h"
#include "ops/cuda/device.h"
#include "ops/cuda/runtime.h"
#include "ops/cuda/stream.h"
#include "ops/cuda_kernels.h"

namespace lode::cuda {
namespace {

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int device_count) : devices_(device_count) {}

  int device_count() const override { return static_cast<int>(devices_.size()); }
  absl::Status CheckDevice(int device) override { return GetDevice(device).status(); }

  absl::StatusOr<void*> Allocate(int device, size_t bytes) override {
    LODE_ASSIGN_OR_RETURN(Device * opened, GetDevice(device));
    return opened->allocator().Allocate(std::max<size_t>(bytes, 1));
  }

  void Free(int device, void* block) override { (*GetDevice(device))->allocator().Free(block); }

  absl::StatusOr<size_t> FreeBytes(int device) override {
    LODE_ASSIGN_OR_RETURN(Device * opened, GetDevice(device));
    return opened->allocator().FreeBytes();
  }

  void Trim() override {
    for (int index = 0; index < device_count(); ++index) {
      if (Device* opened = OpenedDevice(index)) opened->allocator().Trim();
    }
  }

  absl::StatusOr<void*> AllocatePinned(size_t bytes) override {
    const DeviceScope scope(HomeDevice());
    LODE_RETURN_IF_ERROR(scope.status());
    void* block = nullptr;
    LODE_RETURN_IF_ERROR(Check(cudaHostAlloc(&block, bytes, cudaHostAllocPortable),
                               Cat("pin ", bytes, " bytes of host memory")));
    return block;
  }

  void FreePinned(void* block) override {
    const DeviceScope scope(HomeDevice());
    Check(cudaFreeHost(block), "unpin memory").IgnoreError();
  }

  // A plain cudaMemcpy may return before the bytes have arrived, and non-blocking streams do not
  // wait for it.
  absl::Status CopyNow(void* to, const void* from, size_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    LODE_ASSIGN_OR_RETURN(const std::optional<int> target, DeviceHolding(to));
    LODE_ASSIGN_OR_RETURN(const std::optional<int> source, DeviceHolding(from));
    if (!target && !source) {
      std::memcpy(to, from, bytes);
      return absl::OkStatus();
    }
    const DeviceScope scope(target ? *target : *source);
    LODE_RETURN_IF_ERROR(scope.status());
    LODE_RETURN_IF_ERROR(
        Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, nullptr), "copy memory"));
    return Check(cudaStreamSynchronize(nullptr), "copy memory");
  }

  absl::Status Synchronize(int device) override {
    const DeviceScope scope(device);
    LODE_RETURN_IF_ERROR(scope.status());
    return Check(cudaDeviceSynchronize(), "finish its work");
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream(int device) override {
    LODE_ASSIGN_OR_RETURN(Device * opened, GetDevice(device));
    return MakeStream(*opened);
  }

  absl::StatusOr<std::unique_ptr<Event>> NewEvent(int device) override { return MakeEvent(device); }

  const GpuKernel* FindKernel(std::string_view op_type) const override {
    for (const GpuKernel& kernel : kernels::kGpuKernels) {
      if (kernel.op_type == op_type) return &kernel;
    }
    return nullptr;
  }

 private:
  // Opening a GPU takes time and some of its memory, so only those in use are opened.
  absl::StatusOr<Device*> GetDevice(int index) {
    LODE_REQUIRE(index >= 0 && index < device_count(), "there is no gpu:", index);
    const std::lock_guard lock(mutex_);
    if (devices_[index] == nullptr) {
      LODE_ASSIGN_OR_RETURN(devices_[index], Device::Open(index));
      if (first_opened_ < 0) first_opened_ = index;
    }
    return devices_[index].get();
  }

  Device* OpenedDevice(int index) {
    const std::lock_guard lock(mutex_);
    return devices_[index].get();
  }

  // Calls about host memory open the current GPU too, so they are made on one that is in use.
  int HomeDevice() const {
    const int first = first_opened_;
    return first >= 0 ? first : DefaultGpu();
  }

  // The GPU that `pointer` is on, if any.
  absl::StatusOr<std::optional<int>> DeviceHolding(const void* pointer) const {
    const DeviceScope scope(HomeDevice());
    LODE_RETURN_IF_ERROR(scope.status());
    cudaPointerAttributes attributes = {};
    LODE_RETURN_IF_ERROR(Check(cudaPointerGetAttributes(&attributes, pointer), "locate memory"));
    if (attributes.type != cudaMemoryTypeDevice) return std::optional<int>();
    return std::optional(attributes.device);
  }

  std::atomic<int> first_opened_ = -1;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Device>> devices_;
};

std::string VersionText(int version) { return Cat(version / 1000, ".", version % 1000 / 10); }

absl::StatusOr<Backend*> OpenBackend(uint64_t schema_hash) {
  constexpr absl::StatusCode kCode = absl::StatusCode::kUnavailable;
  if (schema_hash != kernels::kSchemaHash) {
    return Error(kCode, "the CUDA plug-in and liblode.so come from different builds of Lode; ",
                 "build or install them together");
  }
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  const absl::Status status = Check(error, "start");
  if (status.ok() && count > 0) return new CudaBackend(count);

  int driver = 0;
  Check(cudaDriverGetVersion(&driver), "tell the driver's version").IgnoreError();
  if (status.ok() || error == cudaErrorNoDevice) {
    return Error(kCode,
                 "the NVIDIA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  if (driver == 0 || error == cudaErrorStubLibrary) {
    return Error(kCode, "there is no NVIDIA driver (libcuda.so.1) on this machine; install one ",
                 "for CUDA ", VersionText(CUDART_VERSION), ", or use the CPU");
  }
  if (error == cudaErrorInsufficientDriver) {
    return Error(kCode, "the NVIDIA driver supports CUDA ", VersionText(driver),
                 ", but this Lode was built for CUDA ", VersionText(CUDART_VERSION),
                 "; update the driver");
  }
  return Error(kCode, status.message());
}

}  // namespace
}  // namespace lode::cuda

extern "C" [[gnu::visibility("default")]] void LodeOpenBackend(
    uint64_t schema_hash, absl::StatusOr<lode::Backend*>* backend) {
  *backend = lode::cuda::OpenBackend(schema_hash);
}
