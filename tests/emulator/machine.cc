#include "tests/emulator/machine.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "tests/emulator/misuse.h"

namespace lode::emulator {
namespace {

int64_t NumberFromEnvironment(const char* name, int64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoll(text, nullptr, 10) : otherwise;
}

// The queue whose first task must run next if nothing is to run before `point` needs it.
Queue& NeededQueue(const Point& point) {
  const Point& after = point.queue->tasks.front().after;
  return after.reached() ? *point.queue : NeededQueue(after);
}

// Every other function opens the current GPU. cudaSetDevice opens the one that it is given.
bool NeedsNoContext(std::string_view function) {
  constexpr std::string_view kFunctions[] = {"cudaGetDeviceCount", "cudaGetDevice", "cudaSetDevice",
                                             "cudaDeviceGetAttribute"};
  return std::find(std::begin(kFunctions), std::end(kFunctions), function) != std::end(kFunctions);
}

}  // namespace

bool Point::reached() const { return queue == nullptr || queue->finished >= tasks; }

Settings::Settings() : random(NumberFromEnvironment("LODE_EMULATOR_SEED", 1)) {
  hardware.gpus = static_cast<int>(NumberFromEnvironment("LODE_EMULATOR_GPUS", hardware.gpus));
}

Machine& Machine::Get() {
  static Machine& machine = *new Machine;
  return machine;
}

cudaError_t Machine::Enter(std::string_view function) {
  if (hardware.driver_version < CUDART_VERSION) return cudaErrorInsufficientDriver;
  if (hardware.gpus == 0) return cudaErrorNoDevice;
  if (started_in_ == 0) started_in_ = getpid();
  if (started_in_ != getpid()) return cudaErrorInitializationError;
  if (!NeedsNoContext(function)) open_devices.insert(CurrentDevice());
  if (context_lost) return cudaErrorIllegalAddress;
  const auto found = failures.find(function);
  if (found == failures.end() || found->second.calls_to_pass-- > 0) return cudaSuccess;
  if (--found->second.calls_to_fail <= 0) failures.erase(found);
  ++counters.injected_failures;
  const bool allocates = function.find("lloc") != std::string_view::npos;
  return allocates ? cudaErrorMemoryAllocation : cudaErrorUnknown;
}

Queue& Machine::QueueOf(cudaStream_t stream) {
  if (stream != nullptr) return *stream->queue;
  std::shared_ptr<Queue>& queue = default_queues_[CurrentDevice()];
  if (queue == nullptr) queue = std::make_shared<Queue>(CurrentDevice());
  return *queue;
}

void Machine::Push(Queue& queue, Task task) {
  if (queue.tasks.empty()) busy_.push_back(queue.shared_from_this());
  queue.tasks.push_back(std::move(task));
}

// A missing wait shows when the work that should have been waited for is late (a read before its
// write) or when the work that should have waited is early (a write before an older read).
void Machine::RunUntil(const Point& point) {
  enum Order { kOnlyWhatIsNeeded, kOthersFirst, kShuffled, kOrders };
  const uint64_t order = random() % kOrders;
  ++counters.host_synchronizations;
  while (!point.reached()) {
    Queue& needed = NeededQueue(point);
    Queue* next = nullptr;
    if (order != kOnlyWhatIsNeeded) next = PickQueue(order == kOthersFirst ? &needed : nullptr);
    if (next == nullptr && CanRun(needed)) next = &needed;
    if (next != nullptr) {
      RunFirstTask(*next);
      continue;
    }
    ++blocked_threads;
    blocked.notify_all();
    released.wait(mutex);
    --blocked_threads;
  }
}

void Machine::RunAll() {
  while (Queue* queue = PickQueue(nullptr)) RunFirstTask(*queue);
}

std::vector<Point> Machine::EndsOfWork(int device) const {
  std::vector<Point> ends;
  for (const auto& queue : busy_) {
    if (queue->device == device) ends.push_back(queue->end());
  }
  return ends;
}

int64_t Machine::QueuedTasks() const {
  size_t count = 0;
  for (const auto& queue : busy_) count += queue->tasks.size();
  return static_cast<int64_t>(count);
}

bool Machine::CanRun(const Queue& queue) const {
  const Task& task = queue.tasks.front();
  return (task.work & held) == 0 && task.after.reached();
}

Queue* Machine::PickQueue(const Queue* spared) {
  std::vector<Queue*> ready;
  for (const auto& queue : busy_) {
    if (queue.get() != spared && CanRun(*queue)) ready.push_back(queue.get());
  }
  return ready.empty() ? nullptr : ready[random() % ready.size()];
}

void Machine::RunFirstTask(Queue& queue) {
  if (const Task& task = queue.tasks.front(); task.run) {
    std::set<int> devices = {queue.device};
    for (const std::weak_ptr<Block>& block : task.blocks) {
      Require(!block.expired(), "queued work uses a block that has been freed");
      devices.insert(block.lock()->device);
    }
    for (const int device : devices) memory.Open(device);
    task.run();
    for (const int device : devices) memory.Close(device);
  }
  queue.tasks.pop_front();
  ++queue.finished;
  if (queue.tasks.empty()) std::erase(busy_, queue.shared_from_this());
}

int& CurrentDevice() {
  thread_local int device = 0;
  return device;
}

cudaError_t& LastError() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

}  // namespace lode::emulator
