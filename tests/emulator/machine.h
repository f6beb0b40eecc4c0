// The state of the emulated machine, and the order in which its streams run.
#pragma once

#include <cuda_runtime.h>
#include <sys/types.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "tests/emulator/address_space.h"
#include "tests/emulator/control.h"

namespace lode::emulator {

struct Queue;

// Reached once a queue has finished so many tasks, or from the start if there is no queue.
struct Point {
  std::shared_ptr<Queue> queue;
  int64_t tasks = 0;

  bool reached() const;
};

struct Task {
  unsigned work = 0;  // Its Work, or 0 for a wait.
  Point after = {};
  std::vector<std::weak_ptr<Block>> blocks = {};  // Those that it touches.
  std::function<void()> run = {};
};

struct Queue : std::enable_shared_from_this<Queue> {
  explicit Queue(int device) : device(device) {}
  Point end() { return {shared_from_this(), finished + static_cast<int64_t>(tasks.size())}; }

  int device;
  std::deque<Task> tasks;
  int64_t finished = 0;
};

struct InjectedFailure {
  int calls_to_pass;
  int calls_to_fail;
};

// What Reset undoes.
struct Settings {
  Settings();

  Hardware hardware;
  std::mt19937_64 random;
  std::map<std::string, InjectedFailure, std::less<>> failures;
  bool context_lost = false;
  unsigned held = 0;
  Counters counters;
};

// Every use needs `mutex`, which is also held while work runs.
class Machine : public Settings {
 public:
  static Machine& Get();

  // Counts a call of `function`, and returns the error that it must fail with, if any.
  cudaError_t Enter(std::string_view function);

  Queue& QueueOf(cudaStream_t stream);
  void Push(Queue& queue, Task task);
  // Runs what `point` needs, and perhaps other work too. Gives up `mutex` while that is held.
  void RunUntil(const Point& point);
  void RunAll();
  // The ends of a GPU's queues that have work.
  std::vector<Point> EndsOfWork(int device) const;
  int64_t QueuedTasks() const;

  std::mutex mutex;
  std::condition_variable_any released;
  std::condition_variable_any blocked;
  int blocked_threads = 0;
  AddressSpace memory;
  // By GPU and kernel, where cudaFuncSetAttribute has raised the limit.
  std::map<std::pair<int, const void*>, size_t> shared_limits;
  std::map<const void*, Point> workspace_uses;  // The last product that each was given to.
  std::set<int> open_devices;                   // Those that have a context.

 private:
  bool CanRun(const Queue& queue) const;
  // A random queue that can run, other than `spared`; null if there is none.
  Queue* PickQueue(const Queue* spared);
  void RunFirstTask(Queue& queue);

  pid_t started_in_ = 0;
  std::vector<std::shared_ptr<Queue>> busy_;  // The queues that have tasks.
  std::map<int, std::shared_ptr<Queue>> default_queues_;
};

// These two belong to the calling thread.
int& CurrentDevice();
cudaError_t& LastError();

}  // namespace lode::emulator

struct CUstream_st {
  std::shared_ptr<lode::emulator::Queue> queue;
};

struct CUevent_st {
  int device;
  lode::emulator::Point point;
};
