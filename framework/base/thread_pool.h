// The threads behind ParallelFor.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"

namespace lode::internal {

// Each thread starts on its own share of a loop, so that from op to op it meets the same data, and
// then helps with the others'. A loop never waits for a thread that has not begun a task.
class ThreadPool {
 public:
  // The caller of Run counts as one thread. If the system will not start them all, there are fewer.
  explicit ThreadPool(int threads);
  ~ThreadPool() = delete;  // Its threads last as long as the process.

  // For one caller at a time. `task` must not throw.
  void Run(int64_t count, absl::FunctionRef<void(int64_t)> task);

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> unclaimed = 0;
    int64_t end = 0;  // Like `task_`, it is valid for whoever has claimed a task.
  };

  void Work(size_t own);
  [[noreturn]] void Serve(size_t own);

  std::vector<Share> shares_;
  const absl::FunctionRef<void(int64_t)>* task_ = nullptr;
  std::atomic<int64_t> unfinished_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable woken_;
};

}  // namespace lode::internal
