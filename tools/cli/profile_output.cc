#include "tools/cli/profile_output.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "framework/base/status.h"
#include "framework/io/file.h"
#include "framework/io/folder.h"

namespace lode::cli {
namespace {

using Entries = std::vector<Profile::Entry>;

Entries SlowestFirst(Entries entries) {
  std::ranges::stable_sort(entries, std::greater(), &Profile::Entry::seconds);
  return entries;
}

Entries SumsByKernel(const Entries& entries) {
  std::map<std::string, Profile::Entry> sums;
  for (const Profile::Entry& entry : entries) {
    Profile::Entry& sum = sums[entry.name];
    sum.name = entry.name;
    sum.calls += entry.calls;
    sum.seconds += entry.seconds;
    sum.work.flops += entry.work.flops;
    sum.work.bytes += entry.work.bytes;
  }
  Entries list;
  for (const auto& [name, sum] : sums) list.push_back(sum);
  return list;
}

double BillionsPerSecond(double count, double seconds) {
  return seconds > 0 ? count / seconds / 1e9 : 0;
}

std::string RateText(double count, double seconds) {
  return count > 0 ? absl::StrFormat("%.1f", BillionsPerSecond(count, seconds)) : "-";
}

std::string StepText(const Profile::Entry& entry) {
  constexpr size_t kMaxOps = 4;
  std::string text = entry.name;
  if (entry.ops.size() > kMaxOps) {
    text += Cat(" (", entry.ops.size(), " ops)");
  } else if (!entry.ops.empty() && entry.ops != std::vector{entry.name}) {
    text += Cat(" (", absl::StrJoin(entry.ops, " + "), ")");
  }
  if (!entry.output.empty()) text += Cat(" -> ", entry.output);
  if (entry.shape.rank() > 0) text += Cat(" ", entry.shape);
  if (entry.stream != "host") text += Cat(" on ", entry.stream);
  return absl::Utf8SafeCHexEscape(text);  // A name must not steer the terminal.
}

void PrintEntries(const char* title, const Entries& entries, int64_t runs, std::ostream& out) {
  double total = 0;
  for (const Profile::Entry& entry : entries) total += entry.seconds;
  out << absl::StreamFormat("\n%10s %6s %8s %8s %7s  %s\n", "ms a run", "%", "calls", "GFLOP/s",
                            "GB/s", title);
  for (const Profile::Entry& entry : SlowestFirst(entries)) {
    out << absl::StreamFormat("%10.4f %6.1f %8.4g %8s %7s  %s\n", entry.seconds * 1e3 / runs,
                              100 * entry.seconds / total, 1.0 * entry.calls / runs,
                              RateText(entry.work.flops, entry.seconds),
                              RateText(entry.work.bytes, entry.seconds), StepText(entry));
  }
}

double Microseconds(double seconds) { return std::round(seconds * 1e9) / 1e3; }

}  // namespace

void PrintProfile(const Profile& profile, int64_t runs, std::ostream& out) {
  PrintEntries("step", profile.entries(), runs, out);
  PrintEntries("kernel", SumsByKernel(profile.entries()), runs, out);
}

void WriteProfile(const Profile& profile, int64_t runs, JsonLine& json) {
  json.BeginList();
  for (const Profile::Entry& entry : SlowestFirst(profile.entries())) {
    json.BeginObject().Key("kernel").String(entry.name).Key("ops").Strings(entry.ops);
    json.Key("output").String(entry.output).Key("shape").Integers(entry.shape.dims());
    json.Key("stream").String(entry.stream).Key("calls").Real(1.0 * entry.calls / runs);
    json.Key("ms").Real(entry.seconds * 1e3 / runs);
    json.Key("flops").Real(entry.work.flops / runs).Key("bytes").Real(entry.work.bytes / runs);
    json.Key("gflops").Real(BillionsPerSecond(entry.work.flops, entry.seconds));
    json.Key("gbps").Real(BillionsPerSecond(entry.work.bytes, entry.seconds)).End();
  }
  json.End();
}

absl::Status WriteTrace(const Profile& profile, const std::string& path) {
  std::ostringstream text;
  {
    JsonLine json(text);
    json.Key("traceEvents").BeginList();
    std::map<std::string, int> rows;
    for (const Profile::Span& span : profile.spans()) {
      const Profile::Entry& entry = profile.entries()[span.entry];
      const std::string name = span.thread < 0 ? entry.stream : Cat("thread ", span.thread);
      const int row = rows.try_emplace(name, rows.size()).first->second;
      json.BeginObject().Key("name").String(entry.name).Key("ph").String("X");
      json.Key("cat").String(span.is_task ? "task" : "step");
      json.Key("pid").Integer(0).Key("tid").Integer(row);
      json.Key("ts").Real(Microseconds(span.start)).Key("dur").Real(Microseconds(span.seconds));
      json.Key("args").BeginObject().Key("output").String(entry.output);
      json.Key("ops").Strings(entry.ops).End().End();
    }
    for (const auto& [name, row] : rows) {
      json.BeginObject().Key("name").String("thread_name").Key("ph").String("M");
      json.Key("pid").Integer(0).Key("tid").Integer(row);
      json.Key("args").BeginObject().Key("name").String(name).End().End();
    }
    json.End();
  }
  RemoveLeftovers(std::filesystem::path(path).parent_path());
  OutputFile file(path);
  file.Write(text.view());
  return file.Commit();
}

}  // namespace lode::cli
