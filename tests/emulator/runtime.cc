// The emulated CUDA runtime's entry points.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "tests/emulator/grid.h"
#include "tests/emulator/machine.h"
#include "tests/emulator/misuse.h"

namespace lode::emulator {
namespace {

constexpr size_t kDefaultSharedLimit = 48 << 10;

// Runs the body of a runtime function, unless the call is to fail, and keeps its error.
template <class Body>
cudaError_t Call(std::string_view function, const Body& body) {
  Machine& machine = Machine::Get();
  const std::lock_guard lock(machine.mutex);
  cudaError_t error = machine.Enter(function);
  if constexpr (std::is_void_v<decltype(body(machine))>) {
    if (error == cudaSuccess) body(machine);
  } else {
    if (error == cudaSuccess) error = body(machine);
  }
  if (error != cudaSuccess) LastError() = error;
  return error;
}

cudaError_t ErrorUnless(bool condition, cudaError_t error) {
  return condition ? cudaSuccess : error;
}

size_t FreeBytes(const Machine& machine, int device) {
  const int64_t total = device == kHost ? Hardware().memory_bytes : machine.hardware.memory_bytes;
  return std::max<int64_t>(total - machine.memory.BytesInUse(device), 0);
}

cudaError_t Allocate(Machine& machine, void** block, size_t bytes, int device) {
  if (bytes > FreeBytes(machine, device)) return cudaErrorMemoryAllocation;
  *block = bytes > 0 ? machine.memory.Allocate(bytes, device) : nullptr;
  return cudaSuccess;
}

// Unlike CUDA's, which may, this never waits for queued work.
cudaError_t Free(Machine& machine, void* block, bool pinned) {
  return ErrorUnless(block == nullptr || machine.memory.Free(block, pinned), cudaErrorInvalidValue);
}

bool Fits(const Block& block, const void* start, size_t bytes) {
  const size_t offset = static_cast<const std::byte*>(start) - block.data();
  return bytes <= block.size() - offset;
}

void Count(Copies& copies, size_t bytes) {
  ++copies.count;
  copies.bytes += static_cast<int64_t>(bytes);
}

cudaError_t Copy(Machine& machine, void* to, const void* from, size_t bytes, Queue& queue) {
  if (bytes == 0) return cudaSuccess;
  std::shared_ptr<Block> target = machine.memory.Find(to);
  std::shared_ptr<Block> source = machine.memory.Find(from);
  if ((target && !Fits(*target, to, bytes)) || (source && !Fits(*source, from, bytes))) {
    return cudaErrorInvalidValue;
  }
  const int to_device = target ? target->device : kHost;
  const int from_device = source ? source->device : kHost;
  Require(to_device == queue.device || from_device == queue.device,
          "a copy touches no memory of its stream's GPU");
  const auto* first = static_cast<const std::byte*>(from);
  Require(to >= first + bytes || from >= static_cast<std::byte*>(to) + bytes,
          "the two sides of a copy overlap");

  Counters& counters = machine.counters;
  Task task{.work = from_device == kHost ? kUploads : to_device == kHost ? kDownloads : kKernels};
  Count(task.work == kUploads     ? counters.uploads
        : task.work == kDownloads ? counters.downloads
                                  : counters.device_copies,
        bytes);
  if (!target || !source) Count(counters.pageable_copies, bytes);
  if (target) task.blocks.push_back(target);
  if (source) {
    task.blocks.push_back(source);
    task.run = [=] { std::memcpy(to, from, bytes); };
  } else {  // Pageable memory is staged before the call returns.
    task.run = [=, staged = std::vector(first, first + bytes)] {
      std::memcpy(to, staged.data(), bytes);
    };
  }
  machine.Push(queue, std::move(task));
  if (!target) machine.RunUntil(queue.end());
  return cudaSuccess;
}

cudaError_t CheckCode(const Machine& machine) {
  return ErrorUnless(machine.hardware.architecture >= LODE_EMULATED_ARCHITECTURE,
                     cudaErrorNoKernelImageForDevice);
}

bool Within(dim3 size, dim3 limit) {
  return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

cudaError_t CheckLimits(const Machine& machine, const KernelLaunch& launch) {
  const dim3 block = launch.block;
  if (!Within(launch.grid, {0x7FFFFFFF, 65535, 65535}) || !Within(block, {1024, 1024, 64}) ||
      block.x * block.y * block.z > kMaxThreadsPerBlock) {
    return cudaErrorInvalidConfiguration;
  }
  const auto raised = machine.shared_limits.find({CurrentDevice(), launch.kernel});
  const size_t limit = raised != machine.shared_limits.end() ? raised->second : kDefaultSharedLimit;
  return launch.shared_bytes > limit ? cudaErrorInvalidValue : CheckCode(machine);
}

// Takes any word of the arguments that is the address of something for a pointer.
std::vector<std::weak_ptr<Block>> BlocksInArguments(const Machine& machine,
                                                    const KernelLaunch& launch) {
  constexpr uintptr_t kLowestAddress = uintptr_t{1} << 40;  // Anything less is a size.
  // GCC 12 does not clear padding that follows a large array. A small int and the upper half of an
  // old pointer can then look like an address.
  constexpr uint32_t kLargestCount = 1 << 12;
  std::vector<std::weak_ptr<Block>> blocks;
  for (size_t at = 0; at < launch.argument_bytes; at += sizeof(void*)) {
    const void* word = nullptr;
    std::memcpy(&word, static_cast<const std::byte*>(launch.arguments) + at, sizeof word);
    if (reinterpret_cast<uintptr_t>(word) < kLowestAddress) continue;
    if (const std::shared_ptr<Block> block = machine.memory.Find(word)) {
      Require(block->device == kHost || block->device == CurrentDevice(),
              "a kernel was given the memory of another GPU");
      blocks.push_back(block);
    } else if (static_cast<uint32_t>(reinterpret_cast<uintptr_t>(word)) >= kLargestCount) {
      Require(!IsMapped(word), "a kernel was given a pointer to pageable host memory");
    }
  }
  return blocks;
}

int GetPrimaryContextState(int device, unsigned* flags, int* active) {
  *flags = 0;
  *active = IsOpen(device) ? 1 : 0;
  return 0;
}

}  // namespace

cudaError_t Launch(KernelLaunch launch, cudaStream_t stream) {
  return Call("cudaLaunchKernel", [&](Machine& machine) {
    Queue& queue = machine.QueueOf(stream);
    if (queue.device != CurrentDevice()) return cudaErrorInvalidResourceHandle;
    if (const cudaError_t error = CheckLimits(machine, launch)) return error;
    ++machine.counters.launches;
    Task task{.work = kKernels, .blocks = BlocksInArguments(machine, launch)};
    task.run = [launch = std::move(launch), order = machine.random()] { RunGrid(launch, order); };
    machine.Push(queue, std::move(task));
    return cudaSuccess;
  });
}

}  // namespace lode::emulator

using namespace lode::emulator;  // NOLINT: CUDA's functions are global.

cudaError_t cudaGetLastError() { return std::exchange(LastError(), cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  // clang-format off
  switch (error) {
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInitializationError: return "initialization error";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    case cudaErrorInvalidResourceHandle: return "invalid resource handle";
    case cudaErrorIllegalAddress: return "an illegal memory access was encountered";
    default: return "unknown error";
  }
  // clang-format on
}

cudaError_t cudaDriverGetVersion(int* version) {
  const std::lock_guard lock(Machine::Get().mutex);
  *version = Machine::Get().hardware.driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return Call(__func__, [&](Machine& machine) { *count = machine.hardware.gpus; });
}

cudaError_t cudaGetDevice(int* device) {
  return Call(__func__, [&](Machine&) { *device = CurrentDevice(); });
}

cudaError_t cudaSetDevice(int device) {
  return Call(__func__, [&](Machine& machine) {
    if (device < 0 || device >= machine.hardware.gpus) return cudaErrorInvalidDevice;
    CurrentDevice() = device;
    machine.open_devices.insert(device);
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return Call(__func__, [&](Machine& machine) {
    const Hardware& hardware = machine.hardware;
    const std::map<cudaDeviceAttr, int> values = {
        {cudaDevAttrMultiProcessorCount, hardware.multiprocessors},
        {cudaDevAttrComputeCapabilityMajor, hardware.architecture / 10},
        {cudaDevAttrComputeCapabilityMinor, hardware.architecture % 10},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, hardware.shared_bytes_per_block}};
    *value = values.at(attribute);
    return ErrorUnless(device >= 0 && device < hardware.gpus, cudaErrorInvalidDevice);
  });
}

cudaError_t cudaDeviceSynchronize() {
  return Call(__func__, [](Machine& machine) {
    for (const Point& end : machine.EndsOfWork(CurrentDevice())) machine.RunUntil(end);
  });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             void* /*result*/) {
  Require(std::string_view(symbol) == "cuDevicePrimaryCtxGetState",
          "that function of the driver is not emulated");
  *function = reinterpret_cast<void*>(&GetPrimaryContextState);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return Call(__func__, [&](Machine& machine) {
    *free = FreeBytes(machine, CurrentDevice());
    *total = machine.hardware.memory_bytes;
  });
}

cudaError_t cudaMalloc(void** block, size_t bytes) {
  return Call(__func__, [&](Machine& machine) {
    ++machine.counters.device_allocations;
    return Allocate(machine, block, bytes, CurrentDevice());
  });
}

cudaError_t cudaFree(void* block) {
  return Call(__func__, [&](Machine& machine) { return Free(machine, block, /*pinned=*/false); });
}

cudaError_t cudaMallocHost(void** block, size_t bytes) {
  return Call(__func__, [&](Machine& machine) { return Allocate(machine, block, bytes, kHost); });
}

cudaError_t cudaHostAlloc(void** block, size_t bytes, unsigned /*flags*/) {
  return Call(__func__, [&](Machine& machine) {
    ++machine.counters.pinned_allocations;
    return Allocate(machine, block, bytes, kHost);
  });
}

cudaError_t cudaFreeHost(void* block) {
  return Call(__func__, [&](Machine& machine) { return Free(machine, block, /*pinned=*/true); });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return Call(__func__, [&](Machine& machine) {
    const std::shared_ptr<Block> block = machine.memory.Find(pointer);
    if (block == nullptr) {
      *attributes = {cudaMemoryTypeUnregistered, -2};
    } else if (block->device == kHost) {
      *attributes = {cudaMemoryTypeHost, 0};
    } else {
      *attributes = {cudaMemoryTypeDevice, block->device};
    }
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return Call(__func__, [&](Machine& machine) {
    return Copy(machine, to, from, bytes, machine.QueueOf(stream));
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return Call(__func__, [&](Machine& machine) {
    Queue& queue = machine.QueueOf(stream);
    const std::shared_ptr<Block> block = machine.memory.Find(to);
    if (!block || block->device != queue.device || !Fits(*block, to, bytes)) {
      return cudaErrorInvalidValue;
    }
    machine.Push(queue, {kKernels, {}, {block}, [=] { std::memset(to, value, bytes); }});
    return cudaSuccess;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  Require(flags == cudaStreamNonBlocking, "only non-blocking streams are emulated");
  return Call(__func__, [&](Machine& machine) {
    ++machine.counters.streams;
    *stream = new CUstream_st{std::make_shared<Queue>(CurrentDevice())};
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::unique_ptr<CUstream_st> destroyed(stream);  // Its work stays queued.
  return Call(__func__, [](Machine&) {});
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return Call(__func__, [&](Machine& machine) { machine.RunUntil(machine.QueueOf(stream).end()); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return Call(__func__, [&](Machine& machine) {
    machine.Push(machine.QueueOf(stream), {.after = event->point});
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return Call(__func__, [&](Machine&) { *event = new CUevent_st{CurrentDevice(), {}}; });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const std::unique_ptr<CUevent_st> destroyed(event);
  return Call(__func__, [](Machine&) {});
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return Call(__func__, [&](Machine& machine) {
    Queue& queue = machine.QueueOf(stream);
    if (event->device != queue.device) return cudaErrorInvalidResourceHandle;
    event->point = queue.end();
    return cudaSuccess;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return Call(__func__, [&](Machine& machine) { machine.RunUntil(Point(event->point)); });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* /*attributes*/, const void* /*kernel*/) {
  return Call(__func__, CheckCode);
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute /*attribute*/, int value) {
  return Call(__func__, [&](Machine& machine) {
    if (value > machine.hardware.shared_bytes_per_block) return cudaErrorInvalidValue;
    machine.shared_limits[{CurrentDevice(), kernel}] = value;
    return cudaSuccess;
  });
}
