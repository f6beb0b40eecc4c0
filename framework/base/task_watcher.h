// Lets a profile see which thread ran each task of a ParallelFor.
#pragma once

#include <chrono>

namespace lode {

class TaskWatcher {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // Called on the thread that ran the task. It must not throw.
  virtual void OnTask(Time start, Time end) = 0;

 protected:
  ~TaskWatcher() = default;
};

// Sets the watcher of the loops that this thread shares out, or none, and returns the last one.
TaskWatcher* WatchTasks(TaskWatcher* watcher);

}  // namespace lode
