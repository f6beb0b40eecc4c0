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

absl::Status TimeRuns(Session& session, const TensorMap& feeds, int runs,
                      std::vector<float>& times) {
  for (int i = 0; i < runs; ++i) {
    const Stopwatch watch;
    LODE_RETURN_IF_ERROR(session.plan.Run(*session.scope, feeds).status());
    times.push_back(static_cast<float>(watch.Milliseconds()));
  }
  return absl::OkStatus();
}

// `times` has the first run and at least one more.
void PrintFigures(double load_ms, std::vector<float> times, bool json) {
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
    return;
  }
  for (const auto& each : figures) {
    std::cout << absl::StreamFormat("%-17s %9.3f %s\n", each.name, each.value, each.unit);
  }
  std::cout << Counted(runs, "run") << " after the first\n";
}

}  // namespace

absl::Status BenchCommand(const Flags& flags) {
  const Stopwatch loading;
  LODE_ASSIGN_OR_RETURN(Session session, Session::Open(flags));
  const double load_ms = loading.Milliseconds();

  Requests requests(flags, session.program);
  std::vector<float> times;
  TensorMap lone_request;
  bool failed = false;
  while (requests.Next()) {
    const absl::StatusOr<TensorMap> feeds = requests.Feeds();
    const absl::Status ran =
        feeds.ok() ? TimeRuns(session, *feeds, flags.repeat, times) : feeds.status();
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
      LODE_RETURN_IF_ERROR(TimeRuns(session, lone_request, 1, times));
    }
  }
  PrintFigures(load_ms, std::move(times), flags.json);
  return failed ? AlreadyReported() : absl::OkStatus();
}

}  // namespace lode::cli
