#include "executor/report.h"

#include <algorithm>
#include <ostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "framework/base/status.h"

namespace lode {
namespace {

std::string ShortList(const std::vector<std::string>& names) {
  constexpr size_t kMaxNames = 4;
  if (names.size() <= kMaxNames) return absl::StrJoin(names, ", ");
  return Cat(absl::StrJoin(names.begin(), names.begin() + kMaxNames - 1, ", "), " and ",
             names.size() - kMaxNames + 1, " more");
}

std::string Details(const StepReport& step) {
  if (step.kind == StepReport::Kind::kCopy) {
    return Cat(step.from, " -> ", step.to, ", ", ReadableBytes(step.bytes, step.bytes_complete),
               ": ", ShortList(step.values),
               step.reason.empty() ? "" : Cat("  [", step.reason, "]"));
  }
  if (step.kind == StepReport::Kind::kCommunicate) {
    return Cat(step.kernel, ", ", ReadableBytes(step.bytes, step.bytes_complete), ": ",
               ShortList(step.inputs));
  }
  if (step.kind == StepReport::Kind::kLock) {
    return Cat("the scope", step.values.empty() ? "" : ", to update in place ",
               ShortList(step.values));
  }
  if (step.kind != StepReport::Kind::kLaunch) return Cat("event ", step.event);
  const bool renamed = !step.ops.empty() && step.ops != std::vector{step.kernel};
  return Cat(step.kernel, renamed ? Cat(" (", absl::StrJoin(step.ops, " + "), ")") : "", " -> ",
             ShortList(step.values), "  [", step.place, ": ", step.reason, "]");
}

void PrintSteps(std::ostream& out, const std::vector<StepReport>& steps,
                const std::string& indent) {
  size_t width = 0;
  for (const StepReport& step : steps) width = std::max(width, step.stream.size());
  int segment = 0;
  for (const StepReport& step : steps) {
    if (step.segment != segment) {
      out << indent << "-- segment " << (segment = step.segment)
          << ", planned from the data above\n";
    }
    out << absl::StrFormat("%s%-*s  %-7s %s\n", indent, width, step.stream,
                           step.view ? "view" : StepKindName(step.kind), Details(step));
    PrintSteps(out, step.body, indent + "    ");
  }
}

void PrintBytes(std::ostream& out, const char* title, const std::map<Place, size_t>& by_place,
                bool complete = true) {
  out << title << (by_place.empty() ? " none" : "");
  const char* separator = " ";
  for (const auto& [place, bytes] : by_place) {
    out << std::exchange(separator, ", ") << place << ' ' << ReadableBytes(bytes, complete);
  }
  out << '\n';
}

}  // namespace

std::string ReadableBytes(double bytes, bool complete) {
  if (!complete) return bytes == 0 ? "size unknown" : Cat("at least ", ReadableBytes(bytes));
  if (bytes < 10'000) return absl::StrFormat("%.0f B", bytes);
  const auto [unit, name] = bytes >= 1'000'000'000 ? std::pair(1e9, "GB")
                            : bytes >= 1'000'000   ? std::pair(1e6, "MB")
                                                   : std::pair(1e3, "kB");
  return absl::StrFormat("%.1f %s", bytes / unit, name);
}

const char* StepKindName(StepReport::Kind kind) {
  constexpr const char* kNames[] = {"launch", "copy", "record", "wait", "communicate", "lock"};
  return kNames[static_cast<int>(kind)];
}

std::ostream& operator<<(std::ostream& out, const PlanReport& report) {
  if (!report.passes.empty())
    out << "Passes that changed the program: " << absl::StrJoin(report.passes, ", ") << '\n';
  if (!report.prepare.empty()) {
    out << "Once, and when a weight changes:\n";
    PrintSteps(out, report.prepare, "  ");
  }
  out << "Each call:\n";
  PrintSteps(out, report.steps, "  ");
  PrintBytes(out, "Weights:", report.weight_bytes);
  PrintBytes(out, "Peak bytes of a call:", report.peak_bytes, report.sizes_complete);
  if (!report.sizes_complete) out << "Values whose sizes follow from the feeds are not counted.\n";
  return out;
}

}  // namespace lode
