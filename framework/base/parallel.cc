#include "framework/base/parallel.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <utility>

#include "framework/base/control_group.h"
#include "framework/base/task_watcher.h"
#include "framework/base/thread_pool.h"

namespace lode {
namespace {

constexpr int kMaxThreads = 256;
constexpr int kMaxDefaultThreads = 8;
// Waking a worker costs about as much as this many operations.
constexpr int64_t kCostPerTask = 1 << 16;

thread_local int current_threads = 1;
thread_local TaskWatcher* current_watcher = nullptr;

using Clock = std::chrono::steady_clock;

struct Pool {
  std::atomic<bool> busy = false;
  internal::ThreadPool* workers = nullptr;  // Made at first use, by whoever holds `busy`.
  Clock::time_point resting_until;
};

// A pool has a fixed size, so there is one for each thread count in use.
std::array<Pool, kMaxThreads + 1> pools;

// A forked child inherits no worker threads.
void ForgetPools() {
  for (Pool& pool : pools) {
    pool.workers = nullptr;
    pool.busy = false;
  }
}

// Null if memory has run out.
internal::ThreadPool* NewWorkers(int threads) try {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, ForgetPools);
  // A forked worker may have been pinned to fewer cores than its plans were compiled for.
  return new internal::ThreadPool(UsableThreads(threads));
} catch (const std::bad_alloc&) {
  return nullptr;
}

// On a busy machine a worker may lose its core in the middle of a task, for a whole time slice. So
// a pool that was slower than the caller alone would have been is left to rest, for long enough
// that such losses stay a small share of the time.
bool TryToShareOut(Pool& pool, int64_t count, absl::FunctionRef<void(int64_t)> task) {
  constexpr auto kNoticeableLoss = std::chrono::milliseconds(1);
  constexpr int kRestPerLoss = 16;
  constexpr Clock::duration kLongestRest = std::chrono::milliseconds(200);
  const Clock::time_point start = Clock::now();
  if (start < pool.resting_until) return false;

  std::atomic<Clock::rep> time_in_tasks = 0;
  pool.workers->Run(count, [&, watcher = current_watcher](int64_t i) {
    const Clock::time_point begun = Clock::now();
    task(i);
    const Clock::time_point done = Clock::now();
    time_in_tasks.fetch_add((done - begun).count(), std::memory_order_relaxed);
    if (watcher != nullptr) watcher->OnTask(begun, done);
  });

  const Clock::time_point end = Clock::now();
  const Clock::duration loss = end - start - Clock::duration(time_in_tasks.load());
  if (loss > kNoticeableLoss)
    pool.resting_until = end + std::min(kRestPerLoss * loss, kLongestRest);
  return true;
}

}  // namespace

int UsableThreads(int wanted) {
  std::array<cpu_set_t, 8> allowed = {};  // The kernel wants room for all the cores it could have.
  sched_getaffinity(0, sizeof allowed, allowed.data());
  const int cores = std::min(CPU_COUNT_S(sizeof allowed, allowed.data()),
                             internal::OwnControlGroupLimits().cores);
  return std::clamp(cores, 1, wanted > 0 ? std::min(wanted, kMaxThreads) : kMaxDefaultThreads);
}

ScopedThreads::ScopedThreads(int threads)
    : previous_(std::exchange(current_threads,
                              threads > 0 ? std::min(threads, kMaxThreads) : UsableThreads(0))) {}

ScopedThreads::~ScopedThreads() { current_threads = previous_; }

TaskWatcher* WatchTasks(TaskWatcher* watcher) { return std::exchange(current_watcher, watcher); }

int ThreadCount() { return current_threads; }

void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> task) {
  const int threads = current_threads;
  Pool& pool = pools[threads];
  const ScopedThreads no_nesting(1);
  if (threads > 1 && count > 1 && !pool.busy.exchange(true, std::memory_order_acquire)) {
    if (pool.workers == nullptr) pool.workers = NewWorkers(threads);
    // An exception cannot leave a worker, so the first is kept and thrown here.
    std::exception_ptr thrown;
    std::atomic_flag has_thrown;
    const bool shared = pool.workers != nullptr && TryToShareOut(pool, count, [&](int64_t i) {
                          try {
                            task(i);
                          } catch (...) {
                            if (!has_thrown.test_and_set()) thrown = std::current_exception();
                          }
                        });
    pool.busy.store(false, std::memory_order_release);
    if (thrown) std::rethrow_exception(thrown);
    if (shared) return;
  }
  for (int64_t i = 0; i < count; ++i) task(i);
}

int TasksFor(int64_t cost) {
  return static_cast<int>(std::clamp<int64_t>(cost / kCostPerTask, 1, current_threads));
}

void ParallelRanges(int64_t count, int64_t cost_per_item,
                    absl::FunctionRef<void(int64_t, int64_t)> body) {
  int64_t cost = 0;
  if (__builtin_mul_overflow(count, cost_per_item, &cost)) cost = INT64_MAX;
  const int64_t tasks = std::min<int64_t>(TasksFor(cost), count);
  if (tasks == 1) return body(0, count);
  ParallelFor(tasks, [&](int64_t i) { body(count * i / tasks, count * (i + 1) / tasks); });
}

}  // namespace lode
