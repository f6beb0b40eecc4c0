// Threads inside one op.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace lode {

// `wanted`, or for zero eight, but no more than the affinity and the control group's quota allow.
int UsableThreads(int wanted);

// Lets ParallelFor divide work among `threads` threads on the calling thread while it lives; no
// more than UsableThreads are started. Outside any such scope there is one thread.
class ScopedThreads {
 public:
  explicit ScopedThreads(int threads);
  ~ScopedThreads();
  ScopedThreads(const ScopedThreads&) = delete;
  ScopedThreads& operator=(const ScopedThreads&) = delete;

 private:
  int previous_;
};

// The most threads that a ParallelFor called from here will use. One inside a task.
int ThreadCount();

// Calls task(0) to task(count - 1) in any order, and returns when all are done. A caller that finds
// the pool busy works alone. Tasks must not throw, so take scratch memory beforehand.
void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> task);

// How many tasks, from 1 to ThreadCount(), about `cost` arithmetic operations are worth.
int TasksFor(int64_t cost);

// Splits [0, count) into as many even ranges as the work is worth, and runs them in parallel.
void ParallelRanges(int64_t count, int64_t cost_per_item,
                    absl::FunctionRef<void(int64_t begin, int64_t end)> body);

}  // namespace lode
