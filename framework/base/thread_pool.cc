#include "framework/base/thread_pool.h"

#include <chrono>
#include <exception>
#include <thread>

namespace lode::internal {
namespace {

// The next op's loop usually comes sooner than a sleeping thread could wake.
template <class Condition>
bool SpinUntil(const Condition& holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  for (size_t own = 1; own < shares_.size(); ++own) {
    try {
      std::thread([this, own] { Serve(own); }).detach();
    } catch (const std::exception&) {
      return;
    }
  }
}

void ThreadPool::Run(int64_t count, absl::FunctionRef<void(int64_t)> task) {
  task_ = &task;
  unfinished_.store(count, std::memory_order_relaxed);
  const int64_t threads = std::ssize(shares_);
  for (int64_t i = 0, begin = 0; i < threads; begin = shares_[i++].end) {
    shares_[i].end = begin + count / threads + (i < count % threads ? 1 : 0);
    shares_[i].unclaimed = shares_[i].end - begin;
  }
  if (sleepers_ > 0) {
    const std::lock_guard lock(mutex_);
    woken_.notify_all();
  }
  Work(0);
  const auto finished = [&] { return unfinished_.load(std::memory_order_acquire) == 0; };
  if (SpinUntil(finished)) return;
  while (!finished()) std::this_thread::yield();
}

void ThreadPool::Work(size_t own) {
  for (size_t i = 0; i < shares_.size(); ++i) {
    Share& share = shares_[(own + i) % shares_.size()];
    for (int64_t left = share.unclaimed; left > 0;) {
      if (!share.unclaimed.compare_exchange_weak(left, left - 1)) continue;
      (*task_)(share.end - left--);
      unfinished_.fetch_sub(1, std::memory_order_release);
    }
  }
}

void ThreadPool::Serve(size_t own) {
  const auto has_work = [&] { return shares_[own].unclaimed > 0; };
  for (;;) {
    if (!SpinUntil(has_work)) {
      std::unique_lock lock(mutex_);
      ++sleepers_;
      // Even if the caller has taken this thread's share by the time it wakes, it spins again.
      if (!has_work()) woken_.wait(lock);
      --sleepers_;
    }
    Work(own);
  }
}

}  // namespace lode::internal
