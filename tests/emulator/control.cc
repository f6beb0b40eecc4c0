#include "tests/emulator/control.h"

#include "tests/emulator/machine.h"

namespace lode::emulator {
namespace {

// The machine, locked for one expression or one scope.
class Locked {
 public:
  Machine* operator->() const { return &Machine::Get(); }

 private:
  std::lock_guard<std::mutex> lock_{Machine::Get().mutex};
};

}  // namespace

void SetHardware(const Hardware& hardware) { Locked()->hardware = hardware; }
void SetSeed(uint64_t seed) { Locked()->random.seed(seed); }

void FailCall(std::string_view function, int nth, int times) {
  Locked()->failures[std::string(function)] = {nth - 1, times};
}

void LoseContext() { Locked()->context_lost = true; }
bool HasStaleError() { return LastError() != cudaSuccess; }

void Hold(unsigned work) { Locked()->held |= work; }

void Release() {
  const Locked machine;
  machine->held = 0;
  machine->released.notify_all();
}

void AwaitBlockedThread() {
  const Locked machine;
  while (machine->blocked_threads == 0) machine->blocked.wait(machine->mutex);
}

void Drain() { Locked()->RunAll(); }

Counters GetCounters() { return Locked()->counters; }
void ResetCounters() { Locked()->counters = {}; }
int64_t QueuedWork() { return Locked()->QueuedTasks(); }
int64_t DeviceBytesInUse(int device) { return Locked()->memory.BytesInUse(device); }
bool IsOpen(int device) { return Locked()->open_devices.contains(device); }

void Reset() {
  const Locked machine;
  static_cast<Settings&>(Machine::Get()) = Settings();
  LastError() = cudaSuccess;
  machine->released.notify_all();
}

}  // namespace lode::emulator
