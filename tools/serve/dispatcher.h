// The queue of requests, and the workers that run them in batches.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/serve/http/message.h"
#include "tools/serve/loaded_model.h"
#include "tools/serve/metrics.h"

namespace lode::serve {

struct Job {
  std::shared_ptr<const LoadedModel> model;
  TensorMap feeds;
  Clock::time_point deadline;
  // Is called on a worker, unless the deadline passes in the queue.
  std::function<void(const absl::StatusOr<std::vector<Tensor>>&)> finish;
};

// No worker waits for a batch to fill. A free one takes the oldest request, and with it all the
// others that have come while the workers were busy and that can be joined to it.
class Dispatcher {
 public:
  struct Limits {
    int workers = 1;
    int64_t batch = 1;
    int64_t queue = 1;  // For each model.
  };

  Dispatcher(const Limits& limits, Metrics& metrics);
  ~Dispatcher();  // Drops what is still waiting.
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;

  // False if the model's queue is full.
  bool Submit(Job job);

 private:
  struct Waiting {
    Job job;
    std::optional<std::string> key;
    size_t bytes = 0;
    Clock::time_point since = Clock::now();
  };
  using Queue = std::list<Waiting>;

  // These three need the lock.
  void Take(Queue::iterator waiting, Queue& to);
  void TakeExpired(Queue& to);
  Queue TakeBatch();

  void Work();
  void Run(Queue& batch);

  const Limits limits_;
  Metrics& metrics_;
  std::mutex mutex_;
  std::condition_variable wake_;
  Queue queue_;
  std::map<std::string, int64_t> lengths_;  // By model.
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace lode::serve
