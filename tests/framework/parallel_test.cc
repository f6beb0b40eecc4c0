#include "framework/base/parallel.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <thread>
#include <vector>

namespace lode {
namespace {

bool VisitsEachItemOnce(int threads) {
  const ScopedThreads scope(threads);
  std::vector<int> visits(10'007);
  ParallelRanges(std::ssize(visits), /*cost_per_item=*/1000, [&](int64_t begin, int64_t end) {
    ParallelFor(end - begin, [&](int64_t i) { ++visits[begin + i]; });
  });
  return std::all_of(visits.begin(), visits.end(), [](int count) { return count == 1; });
}

TEST(Parallel, NestedLoopsFromManyCallersCoverEveryItem) {
  std::vector<std::jthread> callers;
  for (int threads = 0; threads <= 3; ++threads) {
    callers.emplace_back([threads] {
      for (int i = 0; i < 20; ++i) ASSERT_TRUE(VisitsEachItemOnce(threads));
    });
  }
}

TEST(Parallel, WorksInAForkedChild) {
  ASSERT_TRUE(VisitsEachItemOnce(2));
  EXPECT_EXIT(_exit(VisitsEachItemOnce(2) ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST(Parallel, StartsNoThreadOnOneAllowedCore) {
  const auto works_alone = [] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    const auto threads = [] {
      return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
    };
    const auto before = threads();
    return sched_setaffinity(0, sizeof one, &one) == 0 && UsableThreads(10) == 1 &&
           VisitsEachItemOnce(10) && threads() == before;
  };
  EXPECT_EXIT(_exit(works_alone() ? 0 : 1), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace lode
