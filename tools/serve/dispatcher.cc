#include "tools/serve/dispatcher.h"

#include <algorithm>
#include <iostream>
#include <new>
#include <utility>

namespace lode::serve {

Dispatcher::Dispatcher(const Limits& limits, Metrics& metrics)
    : limits_(limits), metrics_(metrics) {
  for (int i = 0; i < limits.workers; ++i) workers_.emplace_back([this] { Work(); });
}

Dispatcher::~Dispatcher() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

bool Dispatcher::Submit(Job job) {
  Queue added;
  Waiting& waiting = added.emplace_back(Waiting{std::move(job)});
  const LoadedModel& model = *waiting.job.model;
  if (model.batcher) waiting.key = model.batcher->KeyOf(waiting.job.feeds);
  for (const auto& [name, feed] : waiting.job.feeds) waiting.bytes += feed.byte_size();
  Queue expired;  // Freed after the lock, as it may hold the last of a model.
  {
    const std::lock_guard lock(mutex_);
    TakeExpired(expired);
    int64_t& length = lengths_[model.interface.name];
    if (length >= limits_.queue) return false;
    ++length;
    metrics_.Add(Metric::kQueueLength, model.interface.name, 1);
    queue_.splice(queue_.end(), added);
  }
  wake_.notify_one();
  return true;
}

void Dispatcher::Take(Queue::iterator waiting, Queue& to) {
  const std::string& name = waiting->job.model->interface.name;
  --lengths_[name];
  metrics_.Add(Metric::kQueueLength, name, -1);
  metrics_.Observe(Metric::kQueueSeconds, name,
                   std::chrono::duration<double>(Clock::now() - waiting->since).count());
  to.splice(to.end(), queue_, waiting);
}

void Dispatcher::TakeExpired(Queue& to) {
  const Clock::time_point now = Clock::now();
  for (auto next = queue_.begin(); next != queue_.end();) {
    if (const auto waiting = next++; waiting->job.deadline <= now) Take(waiting, to);
  }
}

Dispatcher::Queue Dispatcher::TakeBatch() {
  Queue batch;
  if (queue_.empty()) return batch;
  Take(queue_.begin(), batch);
  const Waiting& first = batch.front();
  if (!first.key) return batch;
  // Large requests keep a processor busy alone, and joining them would only delay their answers.
  const size_t most_bytes = first.job.model->plan.uses_gpu() ? 64 << 20 : 1 << 20;
  size_t bytes = first.bytes;
  for (auto next = queue_.begin(); next != queue_.end() && std::ssize(batch) < limits_.batch;) {
    const auto waiting = next++;
    if (waiting->job.model != first.job.model || waiting->key != first.key ||
        bytes + waiting->bytes > most_bytes) {
      continue;
    }
    bytes += waiting->bytes;
    Take(waiting, batch);
  }
  return batch;
}

void Dispatcher::Work() {
  while (true) {
    try {
      Queue expired;
      Queue batch;
      {
        std::unique_lock lock(mutex_);
        wake_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
        if (stopping_) return;
        TakeExpired(expired);
        batch = TakeBatch();
      }
      if (!batch.empty()) Run(batch);
    } catch (const std::bad_alloc&) {
      std::cerr << "lode: out of memory, so some requests will wait for their deadlines\n";
    }
  }
}

void Dispatcher::Run(Queue& batch) {
  const LoadedModel& model = *batch.front().job.model;
  const std::string& name = model.interface.name;
  std::vector<TensorMap> requests;
  Clock::time_point last_deadline;
  for (Waiting& waiting : batch) {
    requests.push_back(std::move(waiting.job.feeds));
    last_deadline = std::max(last_deadline, waiting.job.deadline);
  }
  const auto run = [&](const TensorMap& feeds) {
    return model.plan.Run(*model.scope, feeds, {.deadline = last_deadline});
  };
  const auto count = [&](int64_t size, bool succeeded) {
    if (succeeded) metrics_.Observe(Metric::kBatchSize, name, static_cast<double>(size));
    if (!succeeded && size > 1) metrics_.Add(Metric::kFailedBatches, name);
  };
  std::vector<absl::StatusOr<std::vector<Tensor>>> outcomes;
  if (model.batcher) {
    outcomes =
        model.batcher->Run(requests, run, {.pin_memory = model.plan.uses_gpu(), .on_run = count});
  } else {
    count(1, outcomes.emplace_back(run(requests[0])).ok());
  }
  auto outcome = outcomes.begin();
  for (const Waiting& waiting : batch) waiting.job.finish(*outcome++);
}

}  // namespace lode::serve
