// Where the time of some runs went. It serves one run at a time, of plans that outlive it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "framework/base/task_watcher.h"
#include "framework/op/cost.h"
#include "framework/op/op_def.h"

namespace lode {

class Profile final : private TaskWatcher {
 public:
  // A step of a plan, over all the runs.
  struct Entry {
    std::string name;  // Of a kernel, or such as "upload".
    std::string stream = "host";
    std::vector<std::string> ops = {};  // The program's, which a kernel carries out.
    std::string output = {};            // The first one's name.
    Shape shape = {};                   // And its shape in the latest run.
    int64_t calls = 0;
    double seconds = 0;  // Of a loop or a branch, without those of the steps in its body.
    OpCost work = {};
  };

  // One call of an entry, or one thread's share of that. Seconds count from the profile's making.
  struct Span {
    int entry;
    int thread;  // Numbered as they appear; -1 for the entry's stream on a GPU.
    bool is_task;
    double start;
    double seconds;
  };

  // Keeps the first `max_spans` spans.
  explicit Profile(size_t max_spans);

  const std::vector<Entry>& entries() const { return entries_; }
  const std::vector<Span>& spans() const { return spans_; }
  bool spans_complete() const { return spans_complete_; }

  // For the executor.

  // The entry of the step that `key` stands for, which `describe` makes the first time.
  int Find(const void* key, absl::FunctionRef<Entry()> describe);
  absl::Status Measure(int entry, absl::FunctionRef<absl::Status()> step);
  void CountKernel(int entry, const OpDef& def, const OpCall& call);
  void CountCopy(int entry, size_t bytes) { entries_[entry].work.bytes += bytes; }

 private:
  void OnTask(Time start, Time end) override;
  void AddSpan(bool is_task, Time start, Time end);

  size_t max_spans_;
  Time origin_ = Time::clock::now();
  std::unordered_map<const void*, int> entry_of_;
  std::vector<Entry> entries_;
  int running_ = -1;
  double inner_seconds_ = 0;  // Of the steps measured inside the running one.

  std::mutex mutex_;
  std::vector<std::thread::id> threads_;
  std::vector<Span> spans_;
  bool spans_complete_ = true;
};

}  // namespace lode
