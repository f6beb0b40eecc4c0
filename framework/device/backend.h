// What the core needs of a GPU. The CUDA plug-in implements it; nothing else knows CUDA.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lode {

struct OpCall;
struct GpuKernel;  // The plug-in's own.

// A point in a stream's work. One that was never recorded counts as reached.
class Event {
 public:
  virtual ~Event() = default;
  // Blocks the host until the point last recorded is reached.
  virtual absl::Status Synchronize() = 0;
};

// Bad data that a kernel met, such as an id outside its table.
struct KernelFault {
  int tag;  // As given to Launch.
  std::string message;
};

// A queue of work on one GPU. Calls return before the work is done, except Synchronize. One thread
// at a time uses a stream, but not always the same thread.
class Stream {
 public:
  virtual ~Stream() = default;

  // Between host memory and this GPU, in either direction, or within this GPU.
  virtual absl::Status Copy(void* to, const void* from, size_t bytes) = 0;
  // Keeps no pointer to `call`, its operands or its attributes.
  virtual absl::Status Launch(const GpuKernel& kernel, const OpCall& call, int tag) = 0;
  // The event belongs to this stream's GPU.
  virtual absl::Status Record(Event& event) = 0;
  // Holds later work back until the point that `event` last recorded is reached.
  virtual absl::Status Wait(Event& event) = 0;
  virtual absl::Status Synchronize() = 0;

  // Returns and clears the first fault that a finished kernel reported. A kernel that reports one
  // leaves harmless values, so the stream stays usable. Cheap, and never blocks.
  virtual std::optional<KernelFault> TakeFault() = 0;
};

// Thread-safe, and never destroyed. A failed call leaves no error behind for a later one.
class Backend {
 public:
  virtual int device_count() const = 0;
  // Fails, naming both architectures, if the plug-in has no code for this GPU.
  virtual absl::Status CheckDevice(int device) = 0;

  // Blocks are aligned to 256 bytes. No queued work may still use one that is freed.
  virtual absl::StatusOr<void*> Allocate(int device, size_t bytes) = 0;
  virtual void Free(int device, void* block) = 0;
  // What Allocate could still give: the GPU's free memory, and the freed blocks kept for reuse.
  virtual absl::StatusOr<size_t> FreeBytes(int device) = 0;
  // Hands the blocks that are kept for reuse back to their GPUs.
  virtual void Trim() = 0;
  // Pinned for every GPU.
  virtual absl::StatusOr<void*> AllocatePinned(size_t bytes) = 0;
  virtual void FreePinned(void* block) = 0;

  // Between any two memories, after the work on the legacy default stream of the GPU that is
  // written, or else read. The bytes have arrived when it returns.
  virtual absl::Status CopyNow(void* to, const void* from, size_t bytes) = 0;
  // Waits for all that this process has queued on the GPU, through any library.
  virtual absl::Status Synchronize(int device) = 0;

  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream(int device) = 0;
  virtual absl::StatusOr<std::unique_ptr<Event>> NewEvent(int device) = 0;

  // Null unless the op's schema lists `cuda` dtypes.
  virtual const GpuKernel* FindKernel(std::string_view op_type) const = 0;

 protected:
  ~Backend() = default;
};

// A plug-in exports one function of this type and name, with C linkage. It fails, saying why, when
// there is no driver or no GPU, or when `schema_hash` shows that the core is of another build.
using OpenBackendFunction = void(uint64_t schema_hash, absl::StatusOr<Backend*>* backend);
inline constexpr char kOpenBackendName[] = "LodeOpenBackend";

// Identifies the op schemas and the headers of framework/ and ops/, and so the layout of all that
// passes between the core and a plug-in.
uint64_t SchemaHash();

// Loads the plug-in at first need: the file named by the environment variable LODE_CUDA_PLUGIN, or
// else liblode_cuda.so beside this library. The error says why there is no GPU.
absl::StatusOr<Backend*> GpuBackend();

// As GpuBackend, but also fails unless GPU `device` exists and can run the plug-in's kernels.
absl::StatusOr<Backend*> GpuBackend(int device);

// The next three never start the driver, after which a forked child could use no GPU.

// Null until GpuBackend has succeeded.
Backend* LoadedGpuBackend();
// Whether there is a plug-in, and a GPU for it to try.
bool GpuIsPresent();
// Backend::Trim, if the plug-in is loaded.
void TrimGpuMemory();

}  // namespace lode
