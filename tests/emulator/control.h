// How tests steer and watch the emulated CUDA runtime. All of it is thread-safe.
//
// Queued work runs only while some host thread waits for a stream or an event, in an order that
// depends on the seed and respects nothing but stream order and event waits. Mistakes that a GPU
// would punish with garbage end the process, with a message or on a protected page: the host
// touching device memory, a kernel given host memory or another GPU's, a write past a block, work
// on a block that has been freed, a barrier that some threads miss.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#pragma GCC visibility push(default)

namespace lode::emulator {

// The plug-in reads the driver version and the GPU count when it is opened, and a GPU's properties
// when that is first used.
struct Hardware {
  int driver_version = 13000;  // 0 for no driver.
  int gpus = 2;                // Or as the environment variable LODE_EMULATOR_GPUS says.
  int architecture = 90;
  int multiprocessors = 2;  // Few, so that small tests go round grid-stride loops.
  int shared_bytes_per_block = 227 << 10;
  int64_t memory_bytes = int64_t{8} << 30;  // Of each GPU. What is not allocated is free.
};

void SetHardware(const Hardware& hardware);

// Decides the order of streams, blocks and threads. At first LODE_EMULATOR_SEED, or else 1.
void SetSeed(uint64_t seed);

// Makes `times` calls in a row of a CUDA or cuBLAS function fail, from the nth next one on. As in
// CUDA, the error stays the thread's last error until that is fetched. The plug-in takes device
// memory from cudaMalloc, the pool's pinned memory from cudaHostAlloc, and starts kernels with
// cudaLaunchKernel.
inline constexpr int kAlways = std::numeric_limits<int>::max();
void FailCall(std::string_view function, int nth = 1, int times = 1);
// Makes every call fail, as after an illegal address in a kernel.
void LoseContext();
// Whether this thread has an error that nobody has fetched.
bool HasStaleError();

enum Work : unsigned {
  kUploads = 1,
  kDownloads = 2,
  kKernels = 4,  // With cuBLAS calls, and fills and copies within device memory.
  kAllWork = 7,
};

// Stalls each stream when it comes to work of these kinds. A host thread that waits for such a
// stream blocks until another calls Release.
void Hold(unsigned work = kAllWork);
void Release();
// Returns once some host thread is blocked by Hold.
void AwaitBlockedThread();
// Runs all the queued work that is not held.
void Drain();

struct Copies {
  int64_t count = 0;
  int64_t bytes = 0;
};

// Work counts when it is queued.
struct Counters {
  Copies uploads;
  Copies downloads;
  Copies device_copies;
  Copies pageable_copies;  // The uploads and downloads whose host memory is not pinned.
  int64_t launches = 0;
  int64_t blas_calls = 0;
  int64_t blas_handles = 0;
  int64_t streams = 0;
  int64_t device_allocations = 0;
  int64_t pinned_allocations = 0;  // By cudaHostAlloc.
  int64_t host_synchronizations = 0;
  int64_t injected_failures = 0;
};

Counters GetCounters();
void ResetCounters();
int64_t QueuedWork();
int64_t DeviceBytesInUse(int device);
// Whether the GPU has a context. As in CUDA, choosing a GPU opens it, and so does nearly any call
// while it is current; and a child that is forked after any call can make none.
bool IsOpen(int device);

// Undoes all of the settings above and resets the counters. Memory, streams and their work stay.
void Reset();

}  // namespace lode::emulator

#pragma GCC visibility pop
