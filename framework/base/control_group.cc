#include "framework/base/control_group.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace lode::internal {
namespace {

// The process's group by controller. The one hierarchy of v2 has the empty name.
std::map<std::string, std::string> ReadGroups(const std::filesystem::path& root) {
  std::map<std::string, std::string> groups;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    for (const auto controller : absl::StrSplit(fields[1], ',')) {
      groups[std::string(controller)] = fields[2];
    }
  }
  return groups;
}

// A group with no limit has "max", a negative number or no such file.
void ApplyLimitsOf(const std::filesystem::path& group, ControlGroupLimits& limits) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (size_t bytes = 0; std::ifstream(group / name) >> bytes) {
      limits.memory = std::min(limits.memory, bytes);
    }
  }
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0) {
    limits.cores = static_cast<int>(std::clamp<int64_t>(quota / period, 1, limits.cores));
  }
}

std::filesystem::path UnescapedPath(const std::string& field) {
  return absl::StrReplaceAll(field,
                             {{"\\040", " "}, {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}});
}

}  // namespace

ControlGroupLimits ReadControlGroupLimits(const std::filesystem::path& root) {
  const std::map<std::string, std::string> groups = ReadGroups(root);
  ControlGroupLimits limits;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // The fourth field is the group that is mounted, and the fifth is where. The last three are the
    // type, the source and the options, which in v1 name the controllers.
    const std::vector<std::string> fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    if (type != "cgroup" && type != "cgroup2") continue;
    for (const auto controller : absl::StrSplit(type == "cgroup" ? fields.back() : "", ',')) {
      const auto group = groups.find(std::string(controller));
      if (group == groups.end()) continue;
      const std::filesystem::path inside =
          std::filesystem::path(group->second).lexically_relative(UnescapedPath(fields[3]));
      if (inside.empty() || *inside.begin() == "..") continue;  // It shows some other group.
      std::filesystem::path folder = root / UnescapedPath(fields[4]).relative_path();
      ApplyLimitsOf(folder, limits);
      for (const std::filesystem::path& child : inside) ApplyLimitsOf(folder /= child, limits);
    }
  }
  return limits;
}

const ControlGroupLimits& OwnControlGroupLimits() {
  static const ControlGroupLimits limits = ReadControlGroupLimits("/");
  return limits;
}

}  // namespace lode::internal
