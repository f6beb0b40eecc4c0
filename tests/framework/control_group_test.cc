#include "framework/base/control_group.h"

#include <gtest/gtest.h>

#include <map>
#include <string>

#include "tests/support/files.h"

namespace lode::test {
namespace {

internal::ControlGroupLimits LimitsGiven(const std::map<std::string, std::string>& files) {
  const TempFolder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    WriteWholeFile(root / name, text);
  }
  return internal::ReadControlGroupLimits(root.path());
}

TEST(ControlGroup, V2HasTheTightestLimitsOfItsAncestors) {
  const auto limits =
      LimitsGiven({{"proc/self/cgroup", "0::/pod/job:1/task\n"},
                   {"proc/self/mountinfo",
                    "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                    "30 21 0:26 / /my\\040groups rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"},
                   {"my groups/pod/cpu.max", "350000 100000\n"},
                   {"my groups/pod/memory.max", "9000\n"},
                   {"my groups/pod/job:1/cpu.max", "800000 100000\n"},
                   {"my groups/pod/job:1/memory.max", "4096\n"},
                   {"my groups/pod/job:1/task/cpu.max", "max 100000\n"},
                   {"my groups/pod/job:1/task/memory.max", "max\n"},
                   {"my groups/pod/other/memory.max", "1\n"}});
  EXPECT_EQ(limits.cores, 3);
  EXPECT_EQ(limits.memory, 4096U);
}

TEST(ControlGroup, V1IsFoundWhereAContainerMountsOnlyItsOwnGroup) {
  const auto limits =
      LimitsGiven({{"proc/self/cgroup", "5:memory:/box/7/inner\n4:cpu,cpuacct:/box/7\n0::/\n"},
                   {"proc/self/mountinfo",
                    "40 30 0:31 /box/7 /groups/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
                    "41 30 0:32 /box/7 /groups/memory ro - cgroup cgroup rw,memory\n"
                    "42 30 0:32 /box/8 /groups/neighbour ro - cgroup cgroup rw,memory\n"},
                   {"groups/cpu/cpu.cfs_quota_us", "20000\n"},
                   {"groups/cpu/cpu.cfs_period_us", "100000\n"},
                   {"groups/memory/memory.limit_in_bytes", "9223372036854771712\n"},
                   {"groups/memory/inner/memory.limit_in_bytes", "8192\n"},
                   {"groups/neighbour/memory.limit_in_bytes", "1\n"}});
  EXPECT_EQ(limits.cores, 1);
  EXPECT_EQ(limits.memory, 8192U);
}

TEST(ControlGroup, WithNoQuotaOrNoFilesHasNoLimits) {
  const auto unlimited =
      LimitsGiven({{"proc/self/cgroup", "damaged\n4:cpu:/\n"},
                   {"proc/self/mountinfo", "damaged\n40 30 0:31 / /cpu ro - cgroup none rw,cpu\n"},
                   {"cpu/cpu.cfs_quota_us", "-1\n"},
                   {"cpu/cpu.cfs_period_us", "100000\n"}});
  for (const auto& limits : {unlimited, LimitsGiven({})}) {
    EXPECT_EQ(limits.cores, INT_MAX);
    EXPECT_EQ(limits.memory, SIZE_MAX);
  }
}

}  // namespace
}  // namespace lode::test
