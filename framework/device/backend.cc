#include "framework/device/backend.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string_view>

#include "absl/strings/numbers.h"
#include "framework/base/status.h"

namespace lode {
namespace {

constexpr absl::StatusCode kNoGpu = absl::StatusCode::kUnavailable;

std::atomic<Backend*> loaded_backend = nullptr;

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
  if (backend.ok()) loaded_backend = *backend;
  return backend;
}

// Asks NVML, the driver's management library, which unlike CUDA leaves a process free to fork.
// Gives nothing if that is not installed.
std::optional<unsigned> CountGpusByNvml() {
  void* nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (nvml == nullptr) return std::nullopt;
  const auto start = reinterpret_cast<int (*)()>(dlsym(nvml, "nvmlInit_v2"));
  const auto get_count = reinterpret_cast<int (*)(unsigned*)>(dlsym(nvml, "nvmlDeviceGetCount_v2"));
  const auto stop = reinterpret_cast<int (*)()>(dlsym(nvml, "nvmlShutdown"));
  if (start == nullptr || get_count == nullptr || stop == nullptr) return std::nullopt;
  unsigned count = 0;
  if (start() != 0) return 0;
  if (get_count(&count) != 0) count = 0;
  stop();
  return count;
}

// NVML ignores CUDA_VISIBLE_DEVICES. CUDA reads that list up to its first entry that names no GPU.
bool AnyIsVisible(unsigned gpus) {
  const char* setting = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::string_view list = setting != nullptr ? setting : "0";
  if (list.starts_with("GPU-") || list.starts_with("MIG-")) return gpus > 0;
  unsigned first = 0;
  return absl::SimpleAtoi(std::string(list.substr(0, list.find(','))), &first) && first < gpus;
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

Backend* LoadedGpuBackend() { return loaded_backend; }

bool GpuIsPresent() {
  if (LoadedGpuBackend() != nullptr) return true;
  if (!PluginPath().ok()) return false;
  static const std::optional<unsigned> gpus = CountGpusByNvml();
  // NVML comes with the driver, so without it there is none to start.
  return gpus ? AnyIsVisible(*gpus) : GpuBackend().ok();
}

void TrimGpuMemory() {
  if (Backend* backend = LoadedGpuBackend()) backend->Trim();
}

}  // namespace lode
