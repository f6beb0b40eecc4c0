#include "tools/cli/train/signals.h"

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

namespace lode::cli {
namespace {

constexpr int64_t kNever = -1;
std::atomic<int64_t> first_signal_ms = kNever;
std::atomic<bool> asked_by_user = false;

// One event often brings several signals at once: `timeout` and a closing terminal signal both the
// process and its group. So only a later one shows that the user will not wait for the save.
void NoteSignal(int signal) {
  constexpr int64_t kSameEventMs = 1000;
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  int64_t first_ms = kNever;
  const bool is_first = first_signal_ms.compare_exchange_strong(first_ms, now_ms);
  if (signal != SIGINT && signal != SIGTERM) return;
  if (asked_by_user.exchange(true) && !is_first && now_ms - first_ms >= kSameEventMs) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

void CatchStopSignals() {
  struct sigaction action = {};
  action.sa_handler = NoteSignal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // Batch systems warn with the last three. One that is ignored, as under nohup, stays so.
  for (const int signal : {SIGHUP, SIGXCPU, SIGUSR1, SIGUSR2}) {
    struct sigaction earlier = {};
    sigaction(signal, nullptr, &earlier);
    if (earlier.sa_handler == SIG_DFL) sigaction(signal, &action, nullptr);
  }
  std::signal(SIGPIPE, SIG_IGN);
}

bool StopSignalled() { return first_signal_ms != kNever; }

}  // namespace lode::cli
