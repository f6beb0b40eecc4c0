#include "tests/emulator/grid.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "tests/emulator/address_space.h"
#include "tests/emulator/misuse.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

// Sanitizers follow calls and returns, which these functions do not pair up.
#define LODE_SWITCHES_STACKS __attribute__((noinline, no_sanitize("address", "thread")))

namespace lode::emulator {
namespace {

constexpr unsigned kLanes = 32;
constexpr size_t kStackBytes = 64 << 10;

// ucontext makes a system call on each switch, so it only starts a fiber. From then on the
// compiler's own setjmp, which saves three words, does the switching.
struct Fiber {
  void* resume[5] = {};
  std::unique_ptr<GuardedBytes> stack;
  std::unique_ptr<ucontext_t> start;
  bool started = true;
};

LODE_SWITCHES_STACKS void JumpTo(Fiber& fiber) {
  if (fiber.started) __builtin_longjmp(fiber.resume, 1);
  fiber.started = true;
  setcontext(fiber.start.get());
}

LODE_SWITCHES_STACKS void Switch(Fiber& from, Fiber& to) {
  if (__builtin_setjmp(from.resume) == 0) JumpTo(to);
}

uint3 Unflatten(uint64_t index, dim3 size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

// One fiber runs thread after thread, and another is taken only when a thread waits at a barrier.
// So a kernel without barriers is a plain loop.
class GridRunner {
 public:
  static GridRunner& Get() {
    static GridRunner& runner = *new GridRunner;
    return runner;
  }

  void Run(const KernelLaunch& launch, uint64_t order) {
    launch_ = &launch;
    gridDim = launch.grid;
    blockDim = launch.block;
    threads_.resize(size_t{blockDim.x} * blockDim.y * blockDim.z);
    for (size_t i = 0; i < threads_.size(); ++i) threads_[i] = Unflatten(i, blockDim);
    threads_backwards_ = (order & 1) != 0;
    if (launch.shared_bytes > 0) shared_.emplace(launch.shared_bytes, alignof(float4));

    const uint64_t blocks = uint64_t{gridDim.x} * gridDim.y * gridDim.z;
    for (uint64_t i = 0; i < blocks; ++i) {
      blockIdx = Unflatten((order & 2) != 0 ? blocks - 1 - i : i, gridDim);
      if (shared_) shared_->Scramble();
      started_ = finished_ = 0;
      SwitchAway();
    }
    Require(!shared_ || shared_->MarginsIntact(), "a kernel wrote outside its shared memory");
    shared_.reset();
  }

  void* shared_memory() const { return shared_ ? shared_->data() : nullptr; }

  void SyncThreads() { Meet(block_barrier_, threads_.size()); }

  // Lanes leave their bits in one of two rows by turns, so that a lane which runs ahead to the
  // next exchange overwrites nothing that another has yet to read.
  uint64_t Exchange(uint64_t bits, unsigned source) {
    Warp& warp = warps_[thread_ / kLanes];
    std::array<uint64_t, kLanes>& row = warp.rows[warp.barrier.meetings % 2];
    row[thread_ % kLanes] = bits;
    Meet(warp.barrier, kLanes);
    return row[source % kLanes];
  }

 private:
  struct Barrier {
    std::vector<Fiber*> waiting;
    uint64_t meetings = 0;
  };

  struct Warp {
    Barrier barrier;
    std::array<uint64_t, kLanes> rows[2];
  };

  LODE_SWITCHES_STACKS static void FiberMain() {
    GridRunner& runner = Get();
    for (;;) {
      runner.RunNewThreads();
      runner.idle_.push_back(runner.current_);
      Fiber& self = *runner.current_;
      if (Fiber& next = runner.PickNext(); &next != &self) Switch(self, next);
    }
  }

  void RunNewThreads() {
    while (ready_.empty() && started_ < threads_.size()) {
      Become(threads_backwards_ ? threads_.size() - 1 - started_ : started_);
      ++started_;
      launch_->run_thread();
      ++finished_;
    }
  }

  void Become(size_t thread) {
    thread_ = thread;
    threadIdx = threads_[thread];
  }

  // Those that a barrier lets go run before all others, so one warp gets as far ahead as it can.
  void Meet(Barrier& barrier, size_t expected) {
    const size_t thread = thread_;
    barrier.waiting.push_back(current_);
    if (barrier.waiting.size() == expected) {
      ready_.insert(ready_.end(), barrier.waiting.rbegin(), barrier.waiting.rend());
      barrier.waiting.clear();
      ++barrier.meetings;
    }
    SwitchAway();
    Become(thread);
  }

  void SwitchAway() {
    Fiber& self = *current_;
    if (Fiber& next = PickNext(); &next != &self) Switch(self, next);
  }

  Fiber& PickNext() {
    if (ready_.empty() && started_ == threads_.size()) {
      Require(finished_ == started_, "some threads wait at a barrier or shuffle that others miss");
      current_ = &host_;
      return host_;
    }
    if (ready_.empty() && idle_.empty()) AddFiber();
    std::vector<Fiber*>& source = ready_.empty() ? idle_ : ready_;
    current_ = source.back();
    source.pop_back();
    return *current_;
  }

  void AddFiber() {
    Fiber& fiber = fibers_.emplace_back();
    fiber.stack = std::make_unique<GuardedBytes>(kStackBytes, 16);
    fiber.start = std::make_unique<ucontext_t>();
    fiber.started = false;
    getcontext(fiber.start.get());
    fiber.start->uc_stack.ss_sp = fiber.stack->data();
    // Staggered, or the tops of all the stacks would fight for the same cache sets.
    fiber.start->uc_stack.ss_size = kStackBytes - fibers_.size() % 16 * 256;
    makecontext(fiber.start.get(), FiberMain, 0);
    idle_.push_back(&fiber);
  }

  const KernelLaunch* launch_ = nullptr;
  std::optional<GuardedBytes> shared_;
  std::vector<uint3> threads_;
  bool threads_backwards_ = false;
  size_t started_ = 0;
  size_t finished_ = 0;
  size_t thread_ = 0;

  Barrier block_barrier_;
  std::array<Warp, kMaxThreadsPerBlock / kLanes> warps_;

  Fiber host_;
  Fiber* current_ = &host_;
  std::deque<Fiber> fibers_;
  std::vector<Fiber*> ready_;  // The last runs first.
  std::vector<Fiber*> idle_;
};

}  // namespace

void RunGrid(const KernelLaunch& launch, uint64_t order) { GridRunner::Get().Run(launch, order); }

void* BlockSharedMemory() { return GridRunner::Get().shared_memory(); }

uint64_t ExchangeInWarp(unsigned mask, uint64_t bits, unsigned source) {
  Require(mask == ~0U, "only shuffles of a whole warp are emulated");
  return GridRunner::Get().Exchange(bits, source);
}

}  // namespace lode::emulator

void __syncthreads() {  // NOLINT(bugprone-reserved-identifier)
  lode::emulator::GridRunner::Get().SyncThreads();
}
