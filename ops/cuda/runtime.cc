#include "ops/cuda/runtime.h"

#include "framework/base/status.h"

namespace lode::cuda {
namespace {

const char* AdviceOn(cudaError_t error) {
  switch (error) {
    case cudaErrorInitializationError:
      return "; if this process was forked after its parent used CUDA, spawn it instead";
    case cudaErrorECCUncorrectable:
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchTimeout:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
      return "; every later call will fail too, so restart the process";
    default:
      return "";
  }
}

// The driver's cuDevicePrimaryCtxGetState, which the runtime has no counterpart of.
using GetContextState = int (*)(int device, unsigned* flags, int* active);

GetContextState FindGetContextState() {
  constexpr char kName[] = "cuDevicePrimaryCtxGetState";
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  const cudaError_t error =
      cudaGetDriverEntryPointByVersion(kName, &function, 12000, cudaEnableDefault, nullptr);
#else
  const cudaError_t error = cudaGetDriverEntryPoint(kName, &function, cudaEnableDefault, nullptr);
#endif
  return Check(error, "find a function").ok() ? reinterpret_cast<GetContextState>(function)
                                              : nullptr;
}

// By any library in this process. True when in doubt.
bool IsOpen(int device) {
  static const GetContextState get_state = FindGetContextState();
  unsigned flags = 0;
  int active = 0;
  return get_state == nullptr || get_state(device, &flags, &active) != 0 || active != 0;
}

}  // namespace

absl::Status Check(cudaError_t error, std::string_view action) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();
  return Error(error == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                                  : absl::StatusCode::kInternal,
               "CUDA failed to ", action, ": ", cudaGetErrorString(error), AdviceOn(error));
}

DeviceScope::DeviceScope(int device) {
  int current = 0;
  status_ = Check(cudaGetDevice(&current), "tell the current GPU");
  if (!status_.ok() || current == device) return;
  status_ = Check(cudaSetDevice(device), "select a GPU");
  if (status_.ok() && IsOpen(current)) previous_ = current;
}

DeviceScope::~DeviceScope() {
  if (previous_ >= 0) Check(cudaSetDevice(previous_), "select a GPU").IgnoreError();
}

}  // namespace lode::cuda
