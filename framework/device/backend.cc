#include "framework/device/backend.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "framework/base/status.h"

namespace lode {
namespace {

constexpr absl::StatusCode kNoGpu = absl::StatusCode::kUnavailable;

absl::StatusOr<std::filesystem::path> PluginPath() {
  const char* chosen = std::getenv("LODE_CUDA_PLUGIN");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&PluginPath), &self);
  const auto path = std::filesystem::path(self.dli_fname).replace_filename("liblode_cuda.so");
  if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  return Error(kNoGpu, "this Lode was built without CUDA (there is no ", path.string(),
               "); install the CUDA Toolkit and build it again");
}

absl::StatusOr<Backend*> LoadBackend() {
  LODE_ASSIGN_OR_RETURN(const std::filesystem::path path, PluginPath());
  void* plugin = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* open = plugin != nullptr ? dlsym(plugin, kOpenBackendName) : nullptr;
  if (open == nullptr) return Error(kNoGpu, "cannot load the CUDA plug-in: ", dlerror());
  absl::StatusOr<Backend*> backend;
  reinterpret_cast<OpenBackendFunction*>(open)(SchemaHash(), &backend);
  return backend;
}

}  // namespace

absl::StatusOr<Backend*> GpuBackend() {
  static const auto& backend = *new absl::StatusOr<Backend*>(LoadBackend());
  return backend;
}

absl::StatusOr<Backend*> GpuBackend(int device) {
  LODE_ASSIGN_OR_RETURN(Backend * backend, GpuBackend());
  const int count = backend->device_count();
  if (device < 0 || device >= count) {
    return Error(kNoGpu, "there is no gpu:", device, "; this machine has ", count,
                 count == 1 ? " GPU" : " GPUs", ", numbered from 0");
  }
  LODE_RETURN_IF_ERROR(backend->CheckDevice(device));
  return backend;
}

}  // namespace lode
