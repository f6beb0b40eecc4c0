#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <numeric>

#include "absl/strings/str_format.h"
#include "framework/base/status.h"
#include "tools/cli/formats/json_writer.h"
#include "tools/cli/formats/text.h"
#include "tools/cli/overwrites.h"
#include "tools/cli/profile_output.h"
#include "tools/cli/requests.h"
#include "tools/cli/session.h"

namespace lode::cli {
namespace {

class Stopwatch {
 public:
  double Milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Not getrusage, whose figure starts at the size of the parent process.
double PeakResidentMegabytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes / 1024;
}

// The first run of all is left out of the profile, if there is one.
absl::Status TimeRuns(Session& session, const TensorMap& feeds, int runs, Profile* profile,
                      std::vector<float>& times) {
  for (int i = 0; i < runs; ++i) {
    const RunOptions options = {.profile = times.empty() ? nullptr : profile};
    const Stopwatch watch;
    LODE_RETURN_IF_ERROR(session.plan.Run(*session.scope, feeds, options).status());
    times.push_back(static_cast<float>(watch.Milliseconds()));
  }
  return absl::OkStatus();
}

// `times` has the first run and at least one more.
void PrintFigures(double load_ms, std::vector<float> times, const Profile* profile, bool json) {
  const double first_ms = times.front();
  times.erase(times.begin());
  std::sort(times.begin(), times.end());
  const int64_t runs = std::ssize(times);
  const auto percentile = [&](int percent) { return times[(runs * percent + 99) / 100 - 1]; };
  const struct {
    const char* key;
    const char* name;
    double value;
    const char* unit;
  } figures[] = {
      {"load_ms", "load and compile", load_ms, "ms"},
      {"first_ms", "first run", first_ms, "ms"},
      {"mean_ms", "mean", std::accumulate(times.begin(), times.end(), 0.0) / runs, "ms"},
      {"p50_ms", "median", percentile(50), "ms"},
      {"p99_ms", "99th percentile", percentile(99), "ms"},
      {"peak_mb", "peak memory", PeakResidentMegabytes(), "MB"},
  };
  if (json) {
    JsonLine line(std::cout);
    for (const auto& each : figures) line.Key(each.key).Real(std::round(each.value * 1e5) / 1e5);
    line.Key("runs").Integer(runs);
    if (profile != nullptr) WriteProfile(*profile, runs, line.Key("profile"));
    return;
  }
  for (const auto& each : figures) {
    std::cout << absl::StreamFormat("%-17s %9.3f %s\n", each.name, each.value, each.unit);
  }
  std::cout << Counted(runs, "run") << " after the first\n";
  if (profile != nullptr) PrintProfile(*profile, runs, std::cout);
}

}  // namespace

absl::Status BenchCommand(const Flags& flags) {
  const Stopwatch loading;
  LODE_ASSIGN_OR_RETURN(Session session, Session::Open(flags));
  const double load_ms = loading.Milliseconds();
  LODE_RETURN_IF_ERROR(
      OverwriteCheck(flags, session.model_files).AddReport("--trace", flags.trace));

  constexpr size_t kMaxTraceSpans = 200'000;  // About 30 MB, which a viewer still opens quickly.
  Profile recorded(flags.trace.empty() ? 0 : kMaxTraceSpans);
  Profile* profile = flags.profile || !flags.trace.empty() ? &recorded : nullptr;

  Requests requests(flags, session.program, &session.plan);
  std::vector<float> times;
  TensorMap lone_request;
  bool failed = false;
  while (requests.Next()) {
    const absl::StatusOr<TensorMap> feeds = requests.Feeds();
    const absl::Status ran =
        feeds.ok() ? TimeRuns(session, *feeds, flags.repeat, profile, times) : feeds.status();
    failed |= !ran.ok();
    if (ran.ok()) {
      lone_request = times.size() == 1 ? *feeds : TensorMap();
    } else {
      PrintRequestError(requests.Label(), ran);
    }
  }
  LODE_RETURN_IF_ERROR(requests.status());
  LODE_REQUIRE(!times.empty(), "no request ran, so there is nothing to measure");
  if (times.size() == 1) {
    constexpr size_t kEnoughRuns = 10'000;
    for (const Stopwatch watch; watch.Milliseconds() < 1000 && times.size() <= kEnoughRuns;) {
      LODE_RETURN_IF_ERROR(TimeRuns(session, lone_request, 1, profile, times));
    }
  }
  PrintFigures(load_ms, std::move(times), flags.profile ? profile : nullptr, flags.json);
  if (!flags.trace.empty()) {
    LODE_RETURN_IF_ERROR(WriteTrace(recorded, flags.trace));
    if (!recorded.spans_complete()) {
      WarnOnce(Cat("the trace holds only the first ", recorded.spans().size(), " spans"));
    }
  }
  return failed ? AlreadyReported() : absl::OkStatus();
}

}  // namespace lode::cli
