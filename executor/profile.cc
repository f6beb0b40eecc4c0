#include "executor/profile.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "framework/op/call.h"

namespace lode {
namespace {

constexpr size_t kMaxProfiledThreads = 1024;

double SecondsBetween(TaskWatcher::Time start, TaskWatcher::Time end) {
  return std::chrono::duration<double>(end - start).count();
}

}  // namespace

Profile::Profile(size_t max_spans) : max_spans_(max_spans), threads_{std::this_thread::get_id()} {
  // OnTask must not allocate.
  spans_.reserve(max_spans);
  threads_.reserve(kMaxProfiledThreads);
}

int Profile::Find(const void* key, absl::FunctionRef<Entry()> describe) {
  if (const auto found = entry_of_.find(key); found != entry_of_.end()) return found->second;
  entries_.push_back(describe());
  return entry_of_[key] = static_cast<int>(entries_.size()) - 1;
}

absl::Status Profile::Measure(int entry, absl::FunctionRef<absl::Status()> step) {
  const int outer = std::exchange(running_, entry);
  const double beside = std::exchange(inner_seconds_, 0);
  TaskWatcher* const watcher = WatchTasks(this);
  const Time start = Time::clock::now();
  const absl::Cleanup finish = [&] {
    const Time end = Time::clock::now();
    AddSpan(/*is_task=*/false, start, end);
    ++entries_[entry].calls;
    entries_[entry].seconds += SecondsBetween(start, end) - inner_seconds_;
    inner_seconds_ = beside + SecondsBetween(start, end);
    running_ = outer;
    WatchTasks(watcher);
  };
  return step();
}

void Profile::CountKernel(int entry, const OpDef& def, const OpCall& call) {
  Entry& counted = entries_[entry];
  if (const OutputList outputs = AllOutputs(def, call); !outputs.empty()) {
    counted.shape = outputs[0]->shape;
  }
  if (def.traits.control) return;
  const OpCost work = CostOf(def, call);
  counted.work.flops += work.flops;
  counted.work.bytes += work.bytes;
}

void Profile::OnTask(Time start, Time end) { AddSpan(/*is_task=*/true, start, end); }

void Profile::AddSpan(bool is_task, Time start, Time end) {
  const std::lock_guard lock(mutex_);
  if (spans_.size() == max_spans_ || threads_.size() == kMaxProfiledThreads) {
    spans_complete_ = false;
    return;
  }
  int thread = -1;
  if (is_task || entries_[running_].stream == "host") {
    const std::thread::id self = std::this_thread::get_id();
    thread = static_cast<int>(std::find(threads_.begin(), threads_.end(), self) - threads_.begin());
    if (thread == std::ssize(threads_)) threads_.push_back(self);
  }
  spans_.push_back(
      {running_, thread, is_task, SecondsBetween(origin_, start), SecondsBetween(start, end)});
}

}  // namespace lode
